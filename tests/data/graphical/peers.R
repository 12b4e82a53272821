# Run in this folder. Writes peers.tsv: the peers' estimates for every pair, at a fixed penalty.
suppressMessages({library(SpiecEasi); library(SPRING); library(NetCoMi)})
X <- as.matrix(read.delim("counts.tsv", row.names = 1))
Z <- t(clr(X + 1, 1))
partial <- function(precision) -cov2cor(as.matrix(precision))
mb <- function(R) {
  beta <- as.matrix(huge::huge(R, lambda = 0.2, method = "mb", verbose = FALSE)$beta[[1]])
  (beta + t(beta)) / 2
}
latent <- mixedCCA::estimateR(mclr(X), type = "trunc", method = "original", tol = 1e-6)$R
few <- mixedCCA::estimateR(mclr(X)[1:30, ], type = "trunc", method = "original", tol = 1e-6)$R
coda <- NetCoMi:::gcoda((X + 1) / rowSums(X + 1), verbose = FALSE)
glasso <- huge::huge(cor(Z), lambda = 0.2, method = "glasso", verbose = FALSE)
found <- list(
  mb = mb(cor(Z)), glasso = partial(glasso$icov[[1]]), latent = latent, latent_30 = few,
  spring = mb(latent), gcoda = partial(coda$opt.icov)
)
upper <- upper.tri(latent)
pairs <- data.frame(a = colnames(X)[row(upper)[upper]], b = colnames(X)[col(upper)[upper]])
values <- sapply(found, function(matrix) round(matrix[upper], 6))
write.table(cbind(pairs, values), "peers.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
