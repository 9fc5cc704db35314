#include "abic/average/choice_split.h"

#include <algorithm>
#include <utility>

#include "abic/core/text.h"

namespace abic::average {
namespace {

// The weighted mean and sum of squares of some values, by Welford's update.
struct Spread {
  void add(double its_weight, double value) {
    if (its_weight == 0) return;
    const double step = value - mean, earlier = weight;
    weight += its_weight;
    mean += step * (its_weight / weight);
    squares += step * step * earlier * (its_weight / weight);
  }

  double weight = 0;
  double mean = 0;
  double squares = 0;
};

using Values = Eigen::Ref<const Vector>;

// How much one choice matters among a model's candidates: the spread between the means of its
// alternatives, plus that among candidates that differ in nothing else. The first leaves out its
// interplay with other choices, and the second counts all of it.
double importance(const Values& weights, const Values& offsets, Index alternatives, Index stride) {
  std::vector<Spread> by_alternative(alternatives);
  double among_neighbours = 0;
  for (Index block = 0; block < weights.size(); block += alternatives * stride) {
    for (Index first = block; first < block + stride; ++first) {
      Spread neighbours;
      for (Index i = 0, row = first; i < alternatives; ++i, row += stride) {
        neighbours.add(weights[row], offsets[row]);
        by_alternative[i].add(weights[row], offsets[row]);
      }
      among_neighbours += neighbours.squares;
    }
  }
  Spread between;
  for (const Spread& own : by_alternative) between.add(own.weight, own.mean);
  return between.squares + among_neighbours;
}

// The constants that a model takes from lists, as in "N".
std::string listed_constants(const FitModel& model) {
  std::vector<std::string> terms;
  for (const Variation& variation : model.variations) {
    if (variation.alternatives.size() == 1) terms.push_back(variation.term);
  }
  return some_of(terms, 3);
}

std::string name_of_bounds(const FitModel& model, std::size_t list, const Points& points) {
  std::vector<Index> series;
  for (const Part& part : model.parts) {
    if (part.x_min == list || part.x_max == list) series.push_back(part.series);
  }
  const std::string key =
      std::ranges::count(model.parts, list, &Part::x_min) > 0 ? "x_min" : "x_max";
  const bool is_of_one_part = series.size() == 1 && model.parts.size() > 1;
  return is_of_one_part ? key + " of " + points.series[series.front()] : key;
}

}  // namespace

ChoiceSplit::ChoiceSplit(const Analysis& analysis, const Points& points) {
  position_of({"model", "model"});
  const FitModel* last = nullptr;
  for (const FitModel& model : analysis.models) {
    Model& own = models_.emplace_back();
    const std::string constants = listed_constants(model);
    if (last != nullptr && last->name == model.name && !constants.empty()) {
      own.differs_by = position_of({"variation", constants});
    }
    last = &model;
    const auto add = [&](const Source& source, Index alternatives) {
      if (alternatives > 1) own.choices.push_back({position_of(source), alternatives});
      own.candidates *= alternatives;
    };
    for (const Variation& variation : model.variations) {
      add({"variation", variation.term}, std::ssize(variation.alternatives));
    }
    for (std::size_t list = 0; list < model.bounds.size(); ++list) {
      add({"range", name_of_bounds(model, list, points)}, model.choices_in(list));
    }
  }
}

Index ChoiceSplit::position_of(const Source& source) {
  const auto [found, is_new] = positions_.try_emplace(source, std::ssize(sources_));
  if (is_new) sources_.push_back(source);
  return found->second;
}

Vector ChoiceSplit::variances(const Vector& weights, const Vector& offsets) const {
  Vector result = Vector::Zero(std::ssize(sources_));
  // Among the job's models, and among those that one of them stands for.
  Spread of_job, of_family;
  Index first = 0;
  for (const Model& model : models_) {
    const Values own_weights = weights.segment(first, model.candidates);
    const Values own_offsets = offsets.segment(first, model.candidates);
    first += model.candidates;
    Spread within;
    for (Index i = 0; i < model.candidates; ++i) within.add(own_weights[i], own_offsets[i]);
    if (model.differs_by == 0) {
      of_job.add(of_family.weight, of_family.mean);
      of_family = {};
    }
    of_family.add(within.weight, within.mean);
    result[model.differs_by] += std::exchange(of_family.squares, 0);

    const std::vector<Choice>& choices = model.choices;
    Vector shares(choices.size());
    for (Index i = 0, stride = model.candidates; i < shares.size(); ++i) {
      stride /= choices[i].alternatives;
      shares[i] = importance(own_weights, own_offsets, choices[i].alternatives, stride);
    }
    for (Index i = 0; i < shares.size(); ++i) {
      if (shares[i] > 0) result[choices[i].source] += within.squares * (shares[i] / shares.sum());
    }
  }
  of_job.add(of_family.weight, of_family.mean);
  result[0] += of_job.squares;
  // The spread about the average is a little more than that about the mean under these weights.
  const double about_mean = result.sum();
  if (about_mean > 0) result += of_job.weight * of_job.mean * of_job.mean * (result / about_mean);
  return result;
}

}  // namespace abic::average
