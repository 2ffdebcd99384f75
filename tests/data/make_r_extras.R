# Writes r_extras.json from the South German Credit data. Run from this folder: Rscript make_r_extras.R
suppressMessages({library(splines); library(jsonlite); library(car); library(pROC); library(rms)})
invisible(Sys.setlocale("LC_COLLATE", "C"))
loans <- read.csv("../../src/creditglm/example/south_german_credit.csv", stringsAsFactors = TRUE)
loans$y <- as.integer(loans$credit_risk == "bad")
fit <- function(text, link = "logit", rows = 1:1000)
  glm(as.formula(text), binomial(link), loans[rows, ], control = list(epsilon = 1e-11, maxit = 100))

formulas <- c(
  "y ~ housing * telephone + age", "y ~ cut(age, c(-Inf, 30, Inf))", "y ~ housing / duration", "y ~ 0 + housing + telephone", "y ~ housing:age - 1",
  "y ~ (age + duration + telephone)^2 - age:duration", "y ~ telephone:housing", "y ~ age:telephone + duration + housing",
  "y ~ (age + duration):telephone + housing", "y ~ duration %in% housing + age", "y ~ age * duration * telephone",
  "y ~ log(amount) + log1p(age) + sqrt(duration) + exp(-age/10) + abs(age - 40)",
  "y ~ I(age^2) + I(amount/duration) + I(age > 30) + I(housing == \"own\")",
  "y ~ I(age > 25 & duration <= 24) + I(amount - mean(amount)) + pmin(duration, 36)",
  "y ~ cut(age, c(0, 25, 40, Inf)) + cut(amount, 4)", "y ~ cut(duration, c(4, 12, 24, 72), include.lowest = TRUE)",
  "y ~ cut(amount, c(0, 1000, 5000, 20000), right = FALSE)", "y ~ relevel(housing, \"rent\") + factor(age > 40)",
  "y ~ poly(age, 3) + poly(duration, 2, raw = TRUE)", "y ~ ns(age, 4) + bs(duration, df = 5)",
  "y ~ ns(amount, knots = c(2000, 5000)) + bs(age, knots = 35, degree = 2)", "y ~ ns(age, 2):telephone + housing",
  "y ~ scale(amount) + scale(age, scale = FALSE) + offset(duration/50)", "y ~ 0 + age + offset(log(duration) - 4)"
)
described <- lapply(formulas, function(text) {
  model <- fit(text, rows = 1:900)
  errors <- setNames(rep(NA, length(coef(model))), names(coef(model)))
  errors[rownames(coef(summary(model)))] <- coef(summary(model))[, 2]
  list(formula = text, terms = I(names(coef(model))), estimate = I(unname(coef(model))), std_error = I(unname(errors)),
       null_deviance = model$null.deviance,
       # R learns these two again from the new rows, which is a fault that we do not share.
       new_rows = if (grepl("mean|cut\\(amount, 4", text)) NA else unname(predict(model, loans[901:905, ], type = "response")))
})

large <- fit("y ~ status + duration * telephone + log(amount)", "probit")
small <- fit("y ~ status + duration", "probit")
additive <- fit("y ~ status + duration + amount + housing")
tests <- Anova(large, type = 2)
link <- predict(large, loans[1:3, ], se.fit = TRUE)

# Scores that are simple functions of the columns, with ties, so that Python can make the same ones.
one <- plogis(-2 + loans$duration / 20)
other <- plogis(-1.5 + loans$amount / 6000)
curve <- function(p) roc(loans$y, p, levels = c(0, 1), direction = "<")
calibration <- val.prob(one, loans$y, pl = FALSE)

write_json(list(
  formulas = described,
  term_tests = list(terms = rownames(tests), statistic = tests[, 1], df = tests[, 2], p = tests[, 3]),
  nested = as.list(anova(small, large, test = "LRT")[2, 3:5]),
  gvif = unname(car::vif(additive)[, 1]),
  interval = list(lower = unname(pnorm(link$fit - qnorm(0.975) * link$se.fit)), upper = unname(pnorm(link$fit + qnorm(0.975) * link$se.fit))),
  auc = as.numeric(ci.auc(curve(one), method = "delong")),
  delong_p = roc.test(curve(one), curve(other), method = "delong")$p.value,
  calibration = list(slope = calibration[["Slope"]], spiegelhalter_z = calibration[["S:z"]], spiegelhalter_p = calibration[["S:p"]],
                     intercept = unname(coef(summary(glm(loans$y ~ 1, binomial, offset = qlogis(one))))[1, 1:2]))
), "r_extras.json", auto_unbox = TRUE, digits = 12, na = "null", pretty = TRUE)
