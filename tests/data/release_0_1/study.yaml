format_version: 1
name: stored
data: loans.csv
target: {column: default, event: 1}
id: loan_id
formulas:
  mixed: default ~ woe(rate) + ns(age, 2) + poly(log(income), 2) + grade * I(age > 40) + cut(income, c(0, 3e4, Inf)) + offset(age / 500)
links: [probit]
prohibited: [home]
expect:
  rate: {min: 0, max: 50, special: -1}
  age: {max: 100, on_fail: blank}
cutoff: {approval_rate: 0.7}
long_run_default_rate: 0.1
grades: {scale: {low: 0.05, medium: 0.15, high: 1}}
reasons: {rate: The rate is high}
