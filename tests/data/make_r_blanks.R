# Writes r_blanks.csv and r_blanks.json: fits on simulated rows with blanks and infinities.
# Run from this folder: Rscript make_r_blanks.R
library(splines)
set.seed(1)
n <- 400
d <- data.frame(x = round(rlnorm(n, 2, 0.6), 2), m = round(rnorm(n, 40, 9)), debt = round(runif(n, 1, 90)), income = rpois(n, 3))
d$y <- rbinom(n, 1, plogis(-2 + 0.08 * d$x + 0.01 * d$debt))
d$m[runif(n) < plogis(-3 + 0.15 * d$x + d$y)] <- NA
d$w <- as.integer(runif(n) > 0.1) * sample(1:3, n, TRUE)
d$ratio <- round(d$debt / d$income, 2)
write.csv(d, "r_blanks.csv", row.names = FALSE)
formulas <- c(
  "y ~ is.na(m)", "y ~ is.na(m) + x", "y ~ is.na(log(m)) + scale(x)", "y ~ poly(x, 2) + m", "y ~ ns(x, 3) + m", "y ~ bs(x, df = 4) + m",
  "y ~ ns(m, 2) + scale(x)", "y ~ scale(m) + I(x - median(x))", "y ~ I(x / sd(x) - mean(x)) + m", "y ~ cut(log(x), 2) + m",
  "y ~ pmin(ratio, 60)", "y ~ pmin(debt / income, 60) + x", "y ~ pmax(log(income), -2)", "y ~ cut(ratio, c(0, 10, 40, Inf))",
  "y ~ I(ratio > 30) + log(pmin(2 * ratio + 1, 99))", "y ~ I(1 / (1 + ratio))", "y ~ exp(-ratio / 20)"
)
listed <- function(values) paste0("[", paste(values, collapse = ", "), "]")
described <- function(text, weighted) {
  d$weight <- if (weighted) d$w else 1
  model <- glm(as.formula(text), binomial, d, weights = weight, control = list(epsilon = 1e-12, maxit = 100))
  sprintf('{"formula": "%s", "weighted": %s, "rows": %d, "estimate": %s}', text, tolower(weighted), nobs(model),
          listed(sprintf("%.10g", coef(model))))
}
lines <- c(sapply(formulas, described, FALSE), described("y ~ ns(x, 2) + scale(m)", TRUE))
writeLines(c("[", paste0(" ", lines, collapse = ",\n"), "]"), "r_blanks.json")
