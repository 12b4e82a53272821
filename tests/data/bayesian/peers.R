library(bnlearn)
found <- list()
for (kind in c("gaussian", "discrete", "mixed")) {
  D <- read.delim(paste0(kind, ".tsv"))
  for (k in names(D)) D[[k]] <- if (length(unique(D[[k]])) < 6) factor(D[[k]]) else c(scale(D[[k]]))
  types <- list(gaussian = "bic-g", discrete = c("bic", "bde"), mixed = "bic-cg")[[kind]]
  for (type in types) {
    fit <- tabu(D, score = type)
    found[[type]] <- list(dag = arcs(fit), class = arcs(cpdag(fit)), score = score(fit, D, type = type))
  }
  if (kind != "mixed") {
    found[[paste("pc", kind)]] <- list(class = arcs(pc.stable(D, alpha = 0.01)))
    found[[paste("iamb", kind)]] <- list(class = arcs(iamb(D, alpha = 0.01)))
  }
}
jsonlite::write_json(found, "peers.json", digits = NA, auto_unbox = TRUE)
