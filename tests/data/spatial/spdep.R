# Writes spdep.csv: what R's sf, spdep and spatialreg give, from the raw files alone.
#   Rscript spdep.R COLUMBUS_SHAPEFILE . > spdep.csv
# Columbus: Anselin (1988), as libpysal ships it. The simulated city is from simulate.py.
suppressMessages({library(sf); library(spdep); library(spatialreg)})
arguments <- commandArgs(TRUE)
cat("name,values\n")
write_row <- function(name, values) cat(name, ",", paste(signif(values, 10), collapse = " "), "\n", sep = "")

write_statistics <- function(city, nb, y, x, events, base) {
  write_city_row <- function(name, values) write_row(paste(city, name), values)
  set.seed(1)
  w <- nb2listw(nb)
  write_city_row("moran", c(moran.test(y, w)$estimate[1], moran.test(y, w)$statistic))
  write_city_row("moran p", moran.mc(x[, 1], w, 99999)$p.value)
  write_city_row("rate moran", EBImoran.mc(events, base, w, 9)$statistic)
  write_city_row("local rate i", localmoran(EBImoran.mc(events, base, w, 9)$z, w, mlvar = FALSE)[, "Ii"])
  write_city_row("local i", localmoran(y, w, mlvar = FALSE)[, "Ii"])
  write_city_row("local p", localmoran_perm(y, w, nsim = 99999, no_repeat_in_row = TRUE)[, "Pr(folded) Sim"])
  joins <- joincount.test(factor(y > median(y)), nb2listw(nb, style = "B"))[[2]]
  write_city_row("joins", c(joins$estimate[1:2], joins$statistic))
  ols <- lm(y ~ x)
  write_city_row("residual moran", c(lm.morantest(ols, w)$estimate[1], lm.morantest(ols, w)$statistic))
  tests <- lm.RStests(ols, w, test = c("RSlag", "adjRSlag", "RSerr", "adjRSerr"))
  write_city_row("multipliers", sapply(tests[c("RSlag", "adjRSlag", "RSerr", "adjRSerr")], \(test) test$statistic))
  write_city_row("OLS", c(coef(summary(ols))[, 1:2], AIC(ols)))
  error <- errorsarlm(y ~ x, listw = w)
  write_city_row("ERROR", c(error$coefficients, error$lambda, error$rest.se, error$lambda.se, AIC(error)))
  lag <- lagsarlm(y ~ x, listw = w)
  write_city_row("LAG", c(lag$coefficients, lag$rho, lag$rest.se, lag$rho.se, AIC(lag)))
}

columbus <- st_set_crs(st_read(arguments[1], quiet = TRUE), NA)
with(columbus, write_statistics("columbus", poly2nb(columbus), CRIME, cbind(HOVAL, INC), round(CRIME), HOVAL))

read_simulated <- function(name, ...) {
  table <- read.csv(file.path(arguments[2], paste0("simulated_", name, ".csv")))
  layer <- st_as_sf(table, crs = 4326, ...)
  st_transform(layer, "+proj=tmerc +lat_0=60.135 +lon_0=24.97 +k=1 +ellps=WGS84")
}
stations <- read_simulated("stations", coords = c("lon", "lat"))
points <- read_simulated("points", coords = c("lon", "lat"))
wards <- read_simulated("wards", wkt = "wkt")
in_range <- unclass(st_distance(stations, points)) <= 500
total <- rowSums(in_range)
cafes <- rowSums(in_range[, points$category == "cafe"])
residents <- suppressWarnings(st_interpolate_aw(
  wards["residents"], st_buffer(st_geometry(stations), 500, 200), extensive = TRUE, keep_NA = TRUE
))
write_row("simulated points", total)
write_row("simulated cafes", cafes)
write_row("simulated residents", residents$residents)
nearest <- knn2nb(knearneigh(st_coordinates(stations), 6))
write_statistics("simulated", nearest, stations$entries, cbind(cafes, total), round(stations$entries), total)
