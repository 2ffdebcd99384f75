"""Loan tables: reading and writing them, their labels, the roles of their columns, and their splits."""
