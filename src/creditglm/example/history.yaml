# Simulated loans, about half of which are still open. docs/outcomes.md explains how their outcomes are worked out.
name: open-book
data: applications.csv
date: made_on
target:
  column: days_past_due
  event: {at_least: 90}
  history: {data: payments.csv, loan: loan_id, period: month}
  window: {months: 12}

formulas:
  plain: days_past_due ~ bureau_score + log(income) + debt_to_income + channel
  card: days_past_due ~ woe(bureau_score) + woe(income) + woe(debt_to_income) + woe(channel)
links: [logit]
cutoff: {approval_rate: 0.8}
