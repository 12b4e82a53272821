# Simulates study.tsv, and stores what the peers make of it in peers.json.
for (name in c("pscl", "glmmTMB", "geepack", "nlme", "jsonlite")) library(name, character.only = TRUE)
set.seed(4)
subject <- rep(1:30, rep(c(3, 4, 5), 10))
n <- length(subject)
d <- data.frame(sample = paste0("S", 1:n), subject, group = c("a", "b")[subject %% 2 + 1], age = round(rnorm(n), 2))
mean <- exp(2.5 + 0.6 * (d$group == "b") + 0.3 * d$age + rnorm(30, 0, 0.7)[subject])
d$y <- rnbinom(n, 3, mu = mean) * (runif(n) > plogis(-1 + 0.5 * d$age + rnorm(30, 0, 1)[subject]))
d$rest <- rpois(n, 2000 * exp(rnorm(n, 0, 0.3)))
d$trait <- round(0.3 * log1p(d$y) + rnorm(30)[subject] + rnorm(n), 3)
write.table(d, "study.tsv", sep = "\t", quote = FALSE, row.names = FALSE)

d$o <- log(d$y + d$rest)
d$share <- log(pmax(d$y / exp(d$o), min((d$y / exp(d$o))[d$y > 0]) / 2))
d$absent <- as.numeric(d$y == 0)
rows <- function(...) unname(do.call(rbind, lapply(list(...), function(t) as.matrix(t)[2:3, c(1, 2, ncol(t))])))
two <- function(f, t = summary(f)$coefficients, turn = 1) {
  t[[2]][, 1] <- turn * t[[2]][, 1]
  list(rows = rows(t[[1]], t[[2]]), log_likelihood = c(logLik(f)))
}
one <- function(f, t = coef(summary(f))) list(rows = rows(t), log_likelihood = c(logLik(f)))
both <- y ~ group + age + offset(o) | group + age
mixed <- y ~ group + age + offset(o) + (1 | subject)
gee <- function(formula, family, data = d) {
  coef(summary(geeglm(formula, family, data, id = subject, corstr = "exchangeable", control = geese.control(epsilon = 1e-9))))
}
zinb <- zeroinfl(both, d, dist = "negbin")
hurdle_poisson <- hurdle(both, d)
nb <- glmmTMB(mixed, d, nbinom2)
symmetric <- corCompSymm(form = ~ 1 | subject)
gains <- log(predprob(zinb)[cbind(1:n, d$y + 1)] / predprob(hurdle_poisson)[cbind(1:n, d$y + 1)])
write_json(list(
  zinb = c(two(zinb), zeros = sum(predprob(zinb)[, 1]), vuong = sqrt(n) * mean(gains) / sd(gains), aic = AIC(zinb),
    smaller = c(logLik(zeroinfl(y ~ age + offset(o) | age, d, dist = "negbin")))),
  zip = two(zeroinfl(both, d)),
  "hurdle-nb" = two(hurdle(both, d, dist = "negbin"), turn = -1),
  "hurdle-poisson" = two(hurdle_poisson, turn = -1),
  poisson = one(glm(y ~ group + age + offset(o), poisson, d)),
  logistic = one(glm(1 - absent ~ group + age, binomial, d)),
  linear = one(lm(share ~ group + age, d)),
  "mixed nb" = one(nb, coef(summary(nb))$cond),
  "mixed zinb" = two(glmmTMB(mixed, d, nbinom2, ~ group + age + (1 | subject))),
  "mixed zip" = two(glmmTMB(mixed, d, poisson, ~ group + age + (1 | subject))),
  "fixed zeros" = two(glmmTMB(mixed, d, nbinom2, ~ group + age)),
  "mixed hurdle-nb" = two(glmmTMB(mixed, d, truncated_nbinom2, ~ group + age + (1 | subject))),
  "mixed linear" = one(lme(share ~ group + age, d, ~ 1 | subject)),
  "mixed gls" = one(gls(share ~ group + age, d, symmetric)),
  "mixed gee" = list(rows = rows(gee(share ~ group + age, gaussian, d[d$y > 0, ]), gee(absent ~ group + age, binomial))),
  "poisson gee" = list(rows = rows(gee(y ~ group + age + offset(o), poisson))),
  trait = one(gls(trait ~ share + age, d, symmetric))
), "peers.json", digits = 8, auto_unbox = TRUE)
