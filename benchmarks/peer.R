# Times one call in-process: Rscript peer.R <doubles file> <column names> <packages> <call> <answer>
arguments <- commandArgs(trailingOnly = TRUE)
for (package in strsplit(arguments[3], ",")[[1]]) suppressMessages(library(package, character.only = TRUE))
columns <- strsplit(arguments[2], ",")[[1]]
values <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
d <- setNames(as.data.frame(matrix(values, ncol = length(columns))), columns)
x <- as.matrix(d[grep("^x", columns)])
y <- d$y
cores <- parallel::detectCores()
call <- parse(text = arguments[4])
times <- c()
while (length(times) < 200 && sum(times) < if (length(times) >= 3) 1 else 3) {
  start <- Sys.time()
  result <- suppressWarnings(eval(call))
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat("\n", sprintf("%.17g", c(min(times), eval(parse(text = arguments[5])))), "\n")
