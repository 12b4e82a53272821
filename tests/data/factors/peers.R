Sys.setenv(RGL_USE_NULL = TRUE)
all <- as.matrix(read.delim("tables.tsv"))
part <- function(name) scale(all[, startsWith(colnames(all), name)])
a <- part("a"); b <- part("b"); c3 <- part("c"); y <- all[, "y"]
rownames(a) <- rownames(b) <- rownames(c3) <- 1:40
two <- function(x) unname(as.matrix(x)[, 1:2])
pca <- function(x) ade4::dudi.pca(x, scale = FALSE, scannf = FALSE)
gaussian <- function(x) kernlab::rbfdot(sigma = 1 / (2 * ncol(x)))
# kcca does not centre its kernels, so it gets coordinates of the centred ones, of variance 1.
embedded <- function(x) {
  centring <- diag(40) - 1 / 40
  k <- centring %*% kernlab::kernelMatrix(gaussian(x), x) %*% centring
  e <- eigen(39 * k / sum(diag(k)), symmetric = TRUE)
  e$vectors[, 1:39] %*% diag(sqrt(e$values[1:39]))
}

mfa <- FactoMineR::MFA(data.frame(a, b, c3), group = c(9, 7, 5), num.group.sup = 3, graph = FALSE)
tables <- ade4::ktab.list.df(list(a = data.frame(a), b = data.frame(b), c = data.frame(c3)))
mcoa <- ade4::mcoa(tables, option = "inertia", scannf = FALSE, nf = 2)
coinertia <- ade4::coinertia(pca(a), pca(b), scannf = FALSE, nf = 2)
cca <- cancor(a, b)
rcc <- mixOmics::rcc(a, b, lambda1 = 0.5, lambda2 = 0.5)
mix <- function(fit) two(rbind(fit$loadings$X, fit$loadings$Y))
spls <- function(mode) mix(mixOmics::spls(a, b, keepX = c(4, 4), keepY = c(4, 4), mode = mode, tol = 1e-14, max.iter = 5000))
classes <- cut(y, c(-Inf, -1, 1, Inf))
pma <- PMA::CCA(a, b, "standard", "standard", 0.6, 0.6, niter = 500, trace = FALSE)
multi <- PMA::MultiCCA(list(a, b, c3), 0.6 * sqrt(c(9, 7, 5)), niter = 500, trace = FALSE)
ka <- embedded(a); kb <- embedded(b)
kcca <- kernlab::kcca(ka, kb, kernel = "vanilladot", kpar = list(), gamma = 1, ncomps = 4)
fa <- factanal(cbind(a, b), 2, control = list(opt = list(factr = 10), rotate = list(eps = 1e-10)))
weighted <- function(x) ade4::dudi.pca(x, row.w = exp(y / 3) / sum(exp(y / 3)), col.w = seq_len(ncol(x)), scannf = FALSE)
weighted <- ade4::coinertia(weighted(a), weighted(b), scannf = FALSE, nf = 2)
chun <- function(outcome) unname(predict(spls::spls(a, outcome, K = 2, eta = 0.8, fit = "kernelpls", eps = 1e-10, maxstep = 1000)))

jsonlite::write_json(list(
  pca = two(prcomp(a)$x),
  mfa = two(mfa$ind$coord),
  mfa_partial = two(mfa$ind$coord.partiel[seq(1, 80, 2), ]),
  mfa_passive = two(mfa$quanti.var.sup$cor),
  mcoa = two(mcoa$SynVar),
  coinertia = two(rbind(as.matrix(coinertia$c1), as.matrix(coinertia$l1))),
  weighted_coinertia = two(rbind(as.matrix(weighted$c1), as.matrix(weighted$l1))),
  chun_number = chun(y),
  chun_table = chun(b),
  chun_classes = chun(scale(diag(3)[classes, ])),
  rv = coinertia$RV,
  cca = cca$cor[1:2],
  rcc = two(rcc$variates$X),
  pls_regression = two(unclass(pls::plsr(b ~ a, 2, method = "kernelpls")$scores)),
  pls_fitted = unname(pls::plsr(y ~ a, 3)$fitted.values[, 1, 3]),
  pls_canonical = mix(mixOmics::pls(a, b, mode = "canonical", tol = 1e-14, max.iter = 5000)),
  spls_canonical = spls("canonical"),
  spls_regression = spls("regression"),
  splsda = two(mixOmics::splsda(a, classes, keepX = c(4, 4), tol = 1e-14, max.iter = 5000)$loadings$X),
  pma = rbind(pma$u, pma$v),
  multi_pma = do.call(rbind, multi$ws),
  kpca = two(kernlab::rotated(kernlab::kpca(a, kernel = gaussian(a), features = 2))),
  kcca = ka %*% t(ka) %*% kcca@xcoef[, kcca@kcor > 0][, 1:2],
  factanal = two(unclass(fa$loadings)),
  uniqueness = unname(fa$uniquenesses)
), "peers.json", digits = I(8), auto_unbox = TRUE)
