"""From a table and a formula to a design. What is learned comes from training rows and is stored."""
