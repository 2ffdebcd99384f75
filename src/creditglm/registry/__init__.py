"""Model versions, their gates, and the record of who approved and promoted them."""
