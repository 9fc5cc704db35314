// ln|V| is concave in x, and χ² is convex and falls. So the points that were seen bound the
// objective at all others from below, which rules out most of the grid unseen.
#include "abic/covariance/basins.h"

#include <algorithm>
#include <map>

namespace abic::covariance {
namespace {

// The ratio of neighbours in the grid, and its last x.
constexpr double GRID_RATIO = 3, GRID_END = 1e10;
// The most parabolas for one minimum, and the gain below which no further one is needed.
constexpr int PARABOLAS = 8;
constexpr double SMALL_GAIN = 1e-8;

using Objective = std::function<ObjectiveParts(double)>;
// By their numbers in the grid.
using Seen = std::map<int, ObjectiveParts>;
using Point = Seen::const_iterator;

double x_at(int point) {
  return point == 0 ? 0 : std::pow(GRID_RATIO, point - 1);
}

// The straight line through one part's values at two points.
double line_at(double x, Point a, Point b, double ObjectiveParts::*part) {
  const double share = (x - x_at(a->first)) / (x_at(b->first) - x_at(a->first));
  return a->second.*part + share * (b->second.*part - a->second.*part);
}

// The least that the objective can be at the grid's points between `low` and the next seen one.
double bound_after(const Seen& seen, Point low) {
  const auto high = std::next(low), higher = std::next(high);
  double least = HUGE_VAL;
  for (int point = low->first + 1; point < high->first; ++point) {
    const double x = x_at(point);
    double log_determinant = low->second.log_determinant, chi2 = high->second.chi2;
    if (std::isfinite(high->second.log_determinant)) {
      log_determinant = line_at(x, low, high, &ObjectiveParts::log_determinant);
    }
    if (low != seen.begin()) {
      chi2 = std::max(chi2, line_at(x, std::prev(low), low, &ObjectiveParts::chi2));
    }
    if (higher != seen.end() && std::isfinite(higher->second.log_determinant)) {
      chi2 = std::max(chi2, line_at(x, high, higher, &ObjectiveParts::chi2));
    }
    least = std::min(least, log_determinant + chi2);
  }
  return least;
}

Seen search_grid(const Objective& objective, double end) {
  Seen seen = {{0, objective(0)}};
  double least = seen[0].sum();
  const double last = std::clamp(end, GRID_RATIO, GRID_END);
  for (int next = 1 + static_cast<int>(std::log(last) / std::log(GRID_RATIO)); next > 0;) {
    least = std::min(least, (seen[next] = objective(x_at(next))).sum());
    next = 0;
    double lowest_bound = least;
    for (auto low = seen.cbegin(); std::next(low) != seen.end(); ++low) {
      const double bound = bound_after(seen, low);
      if (!(bound < lowest_bound)) continue;
      lowest_bound = bound;
      next = (low->first + std::next(low)->first) / 2;
    }
  }
  return seen;
}

// Goes down from a dip by parabolas in u = ln(1 + x), each through the three lowest points so far.
// Their values cost a third of a scoring step.
double bottom_of(const Objective& objective, Point dip) {
  // Pairs of the objective and u.
  std::vector<std::pair<double, double>> points;
  for (const auto at : {std::prev(dip), dip, std::next(dip)}) {
    points.emplace_back(at->second.sum(), std::log1p(x_at(at->first)));
  }
  const double left = points.front().second, right = points.back().second;
  std::ranges::sort(points);
  for (int parabola = 0; parabola < PARABOLAS; ++parabola) {
    const double u = points[0].second;
    const auto slope_to = [&points](int i) {
      return (points[i].first - points[0].first) / (points[i].second - points[0].second);
    };
    const double curvature = (slope_to(2) - slope_to(1)) / (points[2].second - points[1].second);
    const double step = -(slope_to(1) - curvature * (points[1].second - u)) / (2 * curvature);
    if (!(curvature > 0 && u + step > left && u + step < right)) break;
    if (curvature * step * step < SMALL_GAIN) {
      return std::expm1(u + step);
    }
    points.emplace_back(objective(std::expm1(u + step)).sum(), u + step);
    std::ranges::sort(points);
  }
  return std::expm1(points[0].second);
}

}  // namespace

std::vector<double> basins_of(const Objective& objective, double end) {
  const Seen seen = search_grid(objective, end);
  std::multimap<double, double> dips;
  for (auto at = seen.begin(); at != seen.end(); ++at) {
    const double height = at->second.sum();
    const bool is_first = at == seen.begin(), is_last = std::next(at) == seen.end();
    if (!is_first && !(height < std::prev(at)->second.sum())) continue;
    if (!is_last && std::next(at)->second.sum() < height) continue;
    dips.emplace(height, is_first || is_last ? x_at(at->first) : bottom_of(objective, at));
  }
  std::vector<double> points;
  points.reserve(dips.size());
  for (const auto& dip : dips) points.push_back(dip.second);
  return points;
}

}  // namespace abic::covariance
