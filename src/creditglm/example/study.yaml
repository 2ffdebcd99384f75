# South German Credit (H. Hofmann; corrected by U. Grömping, 2019), UCI, CC BY 4.0.
name: german-credit
data: south_german_credit.csv
target: {column: credit_risk, event: bad}

formulas:
  small: credit_risk ~ status + credit_history + duration
  medium: credit_risk ~ status + credit_history + duration + savings + log(amount) + age
  full: credit_risk ~ .  # every column that is not prohibited
links: [logit, probit, cloglog]

prohibited: [personal_status_sex, foreign_worker]
expect:
  age: {min: 18, max: 100}
  amount: {min: 1}

split: {test_size: 0.3, seed: 1}
cutoff: youden
gates: {min_auc: 0.6}
