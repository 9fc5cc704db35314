#include "abic/nuclear/library.h"

#include <set>

#include "abic/core/error.h"

namespace abic::nuclear {
namespace {

// Tapes print six or seven digits.
constexpr double PRINTED_PRECISION = 2e-5;

}  // namespace

bool is_sum(int mt) {
  return mt == 0 || mt == 1 || mt == 3 || mt == 27 || mt == mt::ALL_CAPTURE;
}

CovarianceLibrary::CovarianceLibrary(std::vector<TapeMaterial> materials)
    : materials_(std::move(materials)) {
  require_one_grid();
  collect_blocks();
  keep_independent_reactions();
}

void CovarianceLibrary::require_one_grid() const {
  const TapeMaterial& first = materials_.front();
  for (const TapeMaterial& material : materials_) {
    const auto refusal = [&](const std::string& own, const std::string& other) {
      return InputError::at(
          material.source,
          "has {}, but {} has {}; covariances are never regrouped, so make all tapes on one "
          "group structure",
          own, first.source, other);
    };
    if (material.groups() != first.groups()) {
      throw refusal(fmt::format("{} groups", material.groups()), std::to_string(first.groups()));
    }
    for (Index i = 0; i <= first.groups(); ++i) {
      const double own = material.boundaries[i], other = first.boundaries[i];
      if (std::abs(own - other) > PRINTED_PRECISION * other) {
        throw refusal(fmt::format("a boundary at {:g} eV", own), fmt::format("{:g} eV", other));
      }
    }
  }
}

void CovarianceLibrary::collect_blocks() {
  std::map<int, std::set<Nuclide>> nuclides_by_mat;
  for (const TapeMaterial& material : materials_) {
    nuclides_by_mat[material.mat].insert(material.nuclide);
  }
  for (std::size_t m = 0; m < materials_.size(); ++m) {
    const TapeMaterial& material = materials_[m];
    std::set<int> absent;
    for (std::size_t b = 0; b < material.blocks.size(); ++b) {
      const int mat2 = material.blocks[b].mat2;
      const std::set<Nuclide>& partners = nuclides_by_mat[mat2];
      if (mat2 == material.mat) {
        add({m, b, material.nuclide});
      } else if (partners.size() == 1) {
        add({m, b, *partners.begin()});
      } else if (!partners.empty()) {
        throw InputError::at(
            material.source, "has covariances with MAT {}, which the tapes give to both {} and {}",
            mat2, nuclide_name(*partners.begin()), nuclide_name(*partners.rbegin()));
      } else if (absent.insert(mat2).second) {
        notes_.push_back(
            fmt::format("{}: its covariances with MAT {} are left out, as no tape "
                        "has that material",
                        material.source, mat2));
      }
    }
  }
}

void CovarianceLibrary::add(const Entry& entry) {
  const TapeMaterial& material = materials_[entry.material];
  const TapeBlock& block = material.blocks[entry.block];
  Pair pair{{material.nuclide, block.mt}, {entry.partner, block.mt2}};
  Entry oriented = entry;
  oriented.is_transposed = pair.second < pair.first;
  if (oriented.is_transposed) std::swap(pair.first, pair.second);
  const auto [earlier, is_new] = blocks_.emplace(pair, oriented);
  if (is_new || matrix_of(earlier->second).isApprox(matrix_of(oriented), PRINTED_PRECISION)) return;

  const std::string clash =
      fmt::format("{}: its covariance of {} with {} differs from that of {}", material.source,
                  reaction_name(pair.first), reaction_name(pair.second),
                  materials_[earlier->second.material].source);
  if (materials_[earlier->second.material].nuclide == material.nuclide) {
    throw InputError(
        "{}; leave one out or, if one is of an isomer, list it as {{ file = \"...\", isomer = 1 }}",
        clash);
  }
  notes_.push_back(clash + ", which is the one used");
}

void CovarianceLibrary::keep_independent_reactions() {
  const auto label_of = [&](const Reaction& reaction) -> std::optional<Reaction> {
    const auto& [nuclide, mt] = reaction;
    const std::optional<int> parent = parent_of(mt);
    if (!has(reaction) || is_sum(mt) || mt == mt::MEAN_COSINE || mt == mt::NU_DELAYED ||
        (parent && has({nuclide, *parent}))) {
      return std::nullopt;
    }
    if (mt != mt::NU_PROMPT) return reaction;
    const Reaction total{nuclide, mt::NU_TOTAL};
    return has(total) ? std::nullopt : std::optional(total);
  };
  std::map<Pair, Entry> kept;
  for (auto [pair, entry] : blocks_) {
    const auto first = label_of(pair.first), second = label_of(pair.second);
    if (!first || !second) continue;
    if (*second < *first) entry.is_transposed = !entry.is_transposed;
    kept.emplace(std::minmax(*first, *second), entry);
  }
  blocks_ = std::move(kept);
}

std::vector<CovarianceLibrary::Pair> CovarianceLibrary::pairs() const {
  std::vector<Pair> result;
  result.reserve(blocks_.size());
  for (const auto& [pair, entry] : blocks_) result.push_back(pair);
  return result;
}

Matrix CovarianceLibrary::relative_covariance(const Pair& pair) const {
  return matrix_of(blocks_.at(pair));
}

double CovarianceLibrary::variance_from(const Reaction& reaction, const Vector& profile) const {
  const Entry& entry = blocks_.at({reaction, reaction});
  double variance = 0;
  for (const TapeBlock::Segment& run : materials_[entry.material].blocks[entry.block].runs) {
    variance +=
        profile[run.row] * run.values.dot(profile.segment(run.first_column, run.values.size()));
  }
  return variance;
}

const TapeMaterial& CovarianceLibrary::material_of(const Reaction& reaction) const {
  return materials_[blocks_.at({reaction, reaction}).material];
}

Matrix CovarianceLibrary::matrix_of(const Entry& entry) const {
  const TapeMaterial& material = materials_[entry.material];
  const TapeBlock& block = material.blocks[entry.block];
  Matrix matrix = block.dense(groups());
  if (material.is_absolute.value_or(false)) {
    matrix.array().colwise() *=
        inverse_group_values({material.nuclide, block.mt}, material).array();
    matrix.array().rowwise() *=
        inverse_group_values({entry.partner, block.mt2}, material).transpose().array();
  }
  if (entry.is_transposed) matrix.transposeInPlace();
  return matrix;
}

// Zero where a reaction is below its threshold. `user`'s own values are preferred.
Vector CovarianceLibrary::inverse_group_values(const Reaction& reaction,
                                               const TapeMaterial& user) const {
  const auto gives_them = [&](const TapeMaterial& material) {
    return material.nuclide == reaction.nuclide && material.group_values.contains(reaction.mt);
  };
  const auto other =
      gives_them(user) ? materials_.end() : std::ranges::find_if(materials_, gives_them);
  if (!gives_them(user) && other == materials_.end()) {
    throw InputError::at(user.source,
                         "is absolute, but no tape gives the group values of {} (MF 3 or 5) that "
                         "would make it relative",
                         reaction_name(reaction));
  }
  const Vector& values = (gives_them(user) ? user : *other).group_values.at(reaction.mt);
  return values.unaryExpr([](double value) { return value == 0 ? 0 : 1 / value; });
}

}  // namespace abic::nuclear
