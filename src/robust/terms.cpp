#include "abic/robust/terms.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace abic::robust {
namespace {

struct Labelled {
  std::string label;
  std::vector<Index> experiments;
};

// Parts some experiments by their labels, in the order of first appearance.
std::vector<Labelled> by_label(const std::vector<Index>& experiments,
                               const std::vector<std::string>& labels) {
  std::vector<Labelled> parts;
  std::map<std::string, std::size_t> positions;
  for (const Index i : experiments) {
    const auto [entry, is_new] = positions.emplace(labels.empty() ? "" : labels[i], parts.size());
    if (is_new) parts.push_back({entry->first, {}});
    parts[entry->second].experiments.push_back(i);
  }
  return parts;
}

double median_of(Vector values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

template <class Item>
Index append(std::vector<Item>& items, Item item) {
  items.push_back(std::move(item));
  return std::ssize(items) - 1;
}

}  // namespace

double SizePrior::mean() const {
  return chance * median * median * std::exp(2);
}

SizePrior prior_of(TermKind kind) {
  switch (kind) {
    case TermKind::scatter:
    case TermKind::series:
      return {0.5, 1};
    case TermKind::group_scatter:
    case TermKind::group_offset:
      return {0.1, 3};
    case TermKind::outlier:
      break;
  }
  return {0.03, 5};
}

Terms::Terms(const covariance::Responses& responses) : kind_of(responses.experiments()) {
  Vector stated = responses.experiment_covariance.diagonal();
  if (responses.method_covariance) stated += responses.method_covariance->diagonal();
  std::vector<Index> all;
  for (Index i = 0; i < experiments(); ++i) {
    all.push_back(i);
    effects.push_back({{i}});
    terms.push_back({TermKind::outlier, {i}});
  }
  for (const auto& [name, of_kind] : by_label(all, responses.experiment_kinds)) {
    const Index position = std::ssize(kinds);
    Kind& kind = kinds.emplace_back(Kind{name, std::sqrt(median_of(stated(of_kind).cwiseMax(0)))});
    for (const Index i : of_kind) {
      kind_of[i] = position;
      effects[i].loading = kind.scale;
    }
    kind.scatter_term = append(terms, {TermKind::scatter, of_kind});
    if (responses.experiment_groups.empty()) continue;
    kind.common_effect = append(effects, {of_kind, COMMON_SHARE * kind.scale});
    kind.series_term = append(terms, {TermKind::series, {*kind.common_effect}});
    for (const auto& [label, of_group] : by_label(of_kind, responses.experiment_groups)) {
      Group& group = groups.emplace_back(Group{label, position});
      group.offset_effect = append(effects, {of_group, kind.scale});
      group.scatter_term = append(terms, {TermKind::group_scatter, of_group});
      group.offset_term = append(terms, {TermKind::group_offset, {group.offset_effect}});
      terms[*kind.series_term].effects.push_back(group.offset_effect);
    }
  }
}

std::optional<Index> Terms::find_kind(const std::string& name) const {
  const auto found = std::ranges::find(kinds, name, &Kind::name);
  if (found == kinds.end()) return std::nullopt;
  return found - kinds.begin();
}

std::optional<Index> Terms::find_group(Index kind, const std::string& name) const {
  const auto found = std::ranges::find_if(
      groups, [&](const Group& group) { return group.kind == kind && group.name == name; });
  if (found == groups.end()) return std::nullopt;
  return found - groups.begin();
}

Vector Terms::effect_variances(const Vector& sizes) const {
  Vector variances = Vector::Zero(std::ssize(effects));
  for (Index k = 0; k < sizes.size(); ++k) {
    if (sizes[k] == 0) continue;
    for (const Index j : terms[k].effects) variances[j] += sizes[k];
  }
  return variances;
}

Matrix Terms::covariance_at(const Vector& sizes) const {
  const Vector variances = effect_variances(sizes);
  Matrix covariance = Matrix::Zero(experiments(), experiments());
  for (Index j = 0; j < variances.size(); ++j) {
    const double entry = variances[j] * effects[j].loading * effects[j].loading;
    for (const Index row : effects[j].experiments) {
      for (const Index column : effects[j].experiments) covariance(row, column) += entry;
    }
  }
  return covariance;
}

Vector Terms::variances_at(const Vector& sizes) const {
  Vector scaled = effect_variances(sizes);
  for (Index j = 0; j < scaled.size(); ++j) scaled[j] *= effects[j].loading;
  return on_experiments(scaled);
}

Matrix Terms::on_effects(const MatrixView& rows) const {
  Matrix product(rows.rows(), std::ssize(effects));
  for (Index row = 0; row < product.rows(); ++row) {
    for (Index j = 0; j < product.cols(); ++j) {
      double sum = 0;
      for (const Index i : effects[j].experiments) sum += rows(row, i);
      product(row, j) = effects[j].loading * sum;
    }
  }
  return product;
}

Matrix Terms::on_experiments(const MatrixView& columns) const {
  Matrix product = Matrix::Zero(experiments(), columns.cols());
  for (Index j = 0; j < columns.rows(); ++j) {
    for (const Index i : effects[j].experiments) {
      product.row(i) += effects[j].loading * columns.row(j);
    }
  }
  return product;
}

}  // namespace abic::robust
