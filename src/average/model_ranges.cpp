// The points that a model's parts may keep: their bounds in x, which may follow one another, and
// their cuts in any variable.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "average/expansion.h"

namespace abic::average {
namespace {

enum Side : std::size_t { LOWER, UPPER };
constexpr std::array<const char*, 2> SIDE_NAMES = {"x_min", "x_max"};
// Who states a bound. Each falls back on the one before.
enum Level : std::size_t { DATA, MODEL, PART };

// A bound that is a formula goes to a point that is this near, relative to the series' largest |x|,
// so that rounding in 0.3 - 0.1 does not cut the point at 0.2.
constexpr double ROUNDING = 1e-14;

using WrittenBounds = std::vector<Quantity>;

const WrittenBounds& written_in(const auto& spec, Side side) {
  return side == LOWER ? spec.x_min : spec.x_max;
}

// The values of x in a series, sorted.
std::vector<double> x_of(Index series, const Points& points) {
  std::vector<double> x;
  for (Index point = 0; point < points.size(); ++point) {
    if (points.series_of(point) == series) x.push_back(points.x(point));
  }
  std::ranges::sort(x);
  return x;
}

struct Bound {
  std::vector<double> values;
  // The list in the job that has an entry for each of the values, if any has.
  const WrittenBounds* source = nullptr;
};

// Works out the bounds of one part. In a bound's formula, its own name is the bound of the level
// before, and the other name is the part's other bound.
class BoundsOfPart {
 public:
  // `written` is the first of the parts that `part` repeats.
  BoundsOfPart(const ModelSpec& model, const PartSpec& written, const PartSpec& part,
               const Points& points, const Scope& scope)
      : model_(model),
        written_(written),
        part_(part),
        points_(points),
        series_(series_of(part, points)),
        scope_(scope) {}

  Bound resolve(Side side, Level level = PART) {
    if (level == DATA) {
      const auto [least, greatest] = points_.extent(series_);
      return {{side == LOWER ? least : greatest}};
    }
    const WrittenBounds& list =
        level == PART ? written_in(written_, side) : written_in(model_, side);
    if (list.empty()) return resolve(side, Level(level - 1));
    const Origin& origin = level == PART ? written_.origin : model_.origin;
    if (std::ranges::count(open_, &list) > 0) {
      throw key_error(origin, SIDE_NAMES[side], "depends on a bound that depends on it");
    }
    uses_model[side] |= level == MODEL;

    NameSet names;
    for (const Quantity& entry : list) {
      if (entry.formula) add_names(*entry.formula, *scope_.vocabulary, names);
    }
    open_.push_back(&list);
    std::map<std::string, Bound> inputs;
    for (const Side other : {LOWER, UPPER}) {
      if (!names.contains(SIDE_NAMES[other])) continue;
      inputs[SIDE_NAMES[other]] = resolve(other, other == side ? Level(level - 1) : PART);
    }
    open_.pop_back();

    Bound bound = {{}, &list};
    for (const auto& [name, input] : inputs) {
      if (input.values.size() == 1) continue;
      if (bound.source->size() > 1 && bound.source != input.source) {
        throw key_error(origin, SIDE_NAMES[side],
                        "can be a list or follow one list, but no more; make one a constant");
      }
      bound.source = input.source;
    }
    bound.values = values_of(list, inputs, bound.source->size());
    return bound;
  }

  std::array<bool, 2> uses_model = {};

 private:
  std::vector<double> values_of(const WrittenBounds& list,
                                const std::map<std::string, Bound>& inputs, std::size_t count) {
    std::vector<double> values(count);
    Bindings bindings = part_.bindings;
    for (std::size_t i = 0; i < count; ++i) {
      for (const auto& [name, input] : inputs) {
        bindings.numbers[name] = input.values[i % input.values.size()];
      }
      const Quantity& entry = list[i % list.size()];
      values[i] = entry.formula ? onto_point(value_of(entry, scope_, &bindings)) : entry.number;
    }
    return values;
  }

  double onto_point(double bound) {
    if (x_.empty()) x_ = x_of(series_, points_);
    const double margin = ROUNDING * std::max(std::abs(x_.front()), std::abs(x_.back()));
    const auto first = std::ranges::lower_bound(x_, bound - margin);
    const auto end = std::ranges::upper_bound(x_, bound + margin);
    return first != end && *first == end[-1] ? *first : bound;
  }

  const ModelSpec& model_;
  const PartSpec& written_;
  const PartSpec& part_;
  const Points& points_;
  Index series_;
  const Scope& scope_;
  // x_of() the series, once a formula has needed it.
  std::vector<double> x_;
  // The lists that wait for others.
  std::vector<const WrittenBounds*> open_;
};

// Fills FitModel::bounds and `follows`. The model's lists come first and then each part's, which is
// the order of its ranges.
class BoundLists {
 public:
  BoundLists(const ModelSpec& spec, FitModel& model, ExpansionBudget& budget)
      : model_(model), budget_(budget) {
    for (const Side side : {LOWER, UPPER}) {
      if (written_in(spec, side).empty()) continue;
      leaders_[&written_in(spec, side)] = {model.bounds.size()};
      model.bounds.push_back({0});
    }
  }

  // The position of a list with these values.
  std::size_t add(Bound bound, Side side) {
    std::vector<std::vector<double>>& lists = model_.bounds;
    const std::size_t next = lists.size();
    if (bound.source != nullptr) {
      Leader& leader = leaders_.try_emplace(bound.source, Leader{next}).first->second;
      if (leader.side == side && lists[leader.list] == bound.values) return leader.list;
      if (!leader.side) {
        leader.side = side;
        return set(leader.list, std::move(bound.values));
      }
      if (bound.values.size() > 1) model_.follows[next] = leader.list;
    }
    return set(next, std::move(bound.values));
  }

 private:
  // The first list that comes from one in the job. It has no side until it has its values.
  struct Leader {
    std::size_t list = 0;
    std::optional<Side> side = {};
  };

  std::size_t set(std::size_t list, std::vector<double> values) {
    budget_.spend(sizeof(double) * values.size(), model_.place);
    if (list == model_.bounds.size()) model_.bounds.emplace_back();
    model_.bounds[list] = std::move(values);
    return list;
  }

  FitModel& model_;
  ExpansionBudget& budget_;
  std::map<const WrittenBounds*, Leader> leaders_;
};

// Adds the points of the part's series at which the condition is false.
void drop_points(const FormulaText& keep, const Points& points, Scope scope, Part& part) {
  scope.variables = points.variables;
  const Piece piece = {&keep, part.series, &part.bindings};
  const Formula formula({&piece, 1}, scope);
  scope.budget->spend(points.size(), keep.place);
  Evaluator evaluator;
  evaluator.bind(formula, points.coordinates);
  const MatrixView is_kept = evaluator.values({});
  for (Index point = 0; point < points.size(); ++point) {
    if (points.series_of(point) != part.series || is_kept(0, point) == 1) continue;
    if (is_kept(0, point) != 0) {
      throw key_error(
          keep.place, "keep",
          fmt::format("must be a condition, such as \"{} <= 12\"", points.variables[0]));
    }
    scope.budget->spend(sizeof(Index), keep.place);
    part.dropped.push_back(point);
  }
  std::ranges::sort(part.dropped);
}

}  // namespace

Index series_of(const PartSpec& part, const Points& points) {
  if (!part.series) {
    if (points.series.size() == 1) return 0;
    throw InputError::at(part.origin.place, "lacks the key \"data\", to name its series");
  }
  const auto found = std::ranges::find(points.series, *part.series);
  if (found == points.series.end()) {
    throw key_error(part.origin, "data", "names no series of the data");
  }
  return found - points.series.begin();
}

void add_parts(const ModelSpec& spec, const Points& points, const Scope& scope, FitModel& model) {
  BoundLists lists(spec, model, *scope.budget);
  std::array<bool, 2> is_used = {};
  const PartSpec* written = &spec.parts.front();
  for (const PartSpec& given : spec.parts) {
    if (!given.is_repeat) written = &given;
    Part part = {series_of(given, points), given.formula};
    part.series_name = points.series[part.series];
    part.bindings = given.bindings;
    BoundsOfPart bounds(spec, *written, given, points, scope);
    part.x_min = lists.add(bounds.resolve(LOWER), LOWER);
    part.x_max = lists.add(bounds.resolve(UPPER), UPPER);
    for (const Side side : {LOWER, UPPER}) is_used[side] |= bounds.uses_model[side];
    if (spec.keep) drop_points(*spec.keep, points, scope, part);
    if (written->keep) drop_points(*written->keep, points, scope, part);
    model.parts.push_back(std::move(part));
  }
  for (const Side side : {LOWER, UPPER}) {
    if (is_used[side] || written_in(spec, side).empty()) continue;
    throw key_error(spec.origin, SIDE_NAMES[side], "is of no use, since each part has its own");
  }
}

}  // namespace abic::average
