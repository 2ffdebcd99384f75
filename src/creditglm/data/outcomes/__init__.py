"""Outcomes in time: whether each loan defaulted within a window, from its dates or its payment history."""
