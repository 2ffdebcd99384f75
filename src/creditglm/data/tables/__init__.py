"""Loan tables as people save them. Training and scoring share this one reader."""
