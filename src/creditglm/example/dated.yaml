# Simulated loans. docs/life-of-a-model.md follows this study from training to its second champion.
name: personal-loans
data: book/*.csv
target: {column: outcome, event: default}
id: loan_id
date: made_on

formulas:
  scorecard: >-
    outcome ~ woe(bureau_score) + woe(income) + woe(debt_to_income)
    + woe(years_employed) + woe(purpose) + woe(channel)
links: [logit]

cutoff: {approval_rate: 0.8}
points: {base_score: 600, base_odds: 50, to_double: 20}
reasons:
  bureau_score: Credit bureau score is too low
  income: Income is too low
  debt_to_income: Debts are too high for the income
  years_employed: Employment is too short or unknown

monitoring:
  data: applications/2024-09.csv
  schedule: "0 6 * * *"
