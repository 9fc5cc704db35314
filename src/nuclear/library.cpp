#include "abic/nuclear/library.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "abic/core/error.h"

namespace abic::nuclear {
namespace {

// Tapes print six or seven digits, and COVERX cards five.
constexpr double PRINTED_PRECISION = 6e-5;
// A spectrum is under 1e-6 per eV, so its absolute covariances are far below this, and its relative
// ones far above.
constexpr double LARGEST_DENSITY_COVARIANCE = 1e-11;

// Whether the MTs, which rise, can be all the parts of `whole`: levels from the first with no gap,
// and then perhaps the continuum. Inelastic scattering must have both.
bool can_make_up(int whole, std::vector<int> parts) {
  const auto is_part = [&](int number) { return parent_of(number) == whole; };
  const bool has_continuum = !is_part(parts.back() + 1);
  if (has_continuum) parts.pop_back();
  if (whole == mt::INELASTIC && (!has_continuum || parts.empty())) return false;
  if (parts.empty()) return true;
  constexpr int FIRST_EXCITED_LEVEL = 51;
  const bool starts_at_first = parts.front() == FIRST_EXCITED_LEVEL || !is_part(parts.front() - 1);
  return starts_at_first && parts.back() - parts.front() + 1 == std::ssize(parts);
}

// An adjusted covariance takes the place of all that the original files say of its reactions. Their
// blocks with other reactions would not fit its smaller variances.
void drop_what_was_adjusted(std::vector<CovarianceSet>& sets) {
  std::set<Reaction> adjusted;
  for (const CovarianceSet& set : sets) {
    if (!set.is_adjusted) continue;
    for (const CovarianceBlock& block : set.blocks) adjusted.insert(block.rows);
  }
  for (CovarianceSet& set : sets) {
    if (set.is_adjusted) continue;
    std::erase_if(set.blocks, [&](const CovarianceBlock& block) {
      return adjusted.contains(block.rows) || adjusted.contains(block.columns);
    });
  }
}

}  // namespace

CovarianceLibrary::CovarianceLibrary(std::vector<CovarianceSet> sets) : sets_(std::move(sets)) {
  require_one_grid();
  name_partner_materials();
  drop_what_was_adjusted(sets_);
  for (std::size_t s = 0; s < sets_.size(); ++s) {
    const CovarianceSet& set = sets_[s];
    for (std::size_t b = 0; b < set.blocks.size(); ++b) {
      add({.set = s, .block = b, .is_absolute = is_absolute(set, set.blocks[b])});
    }
    for (const std::string& note : set.notes) notes_.push_back(set.source + ": " + note);
    if (set.passed_over.empty()) continue;
    notes_.push_back(fmt::format("{}: its covariances of {} are not used", set.source,
                                 fmt::join(set.passed_over, ", ")));
  }
  collect_lumps();
  keep_independent_reactions();
}

void CovarianceLibrary::require_one_grid() const {
  const CovarianceSet& first = sets_.front();
  for (const CovarianceSet& set : sets_) {
    const auto refusal = [&](const std::string& own, const std::string& other) {
      return InputError::at(
          set.source,
          "has {}, but {} has {}; covariances are never regrouped, so make all tapes on one "
          "group structure",
          own, first.source, other);
    };
    if (set.groups() != first.groups()) {
      throw refusal(fmt::format("{} groups", set.groups()), std::to_string(first.groups()));
    }
    for (Index i = 0; i <= first.groups(); ++i) {
      const double own = set.boundaries[i], other = first.boundaries[i];
      if (std::abs(own - other) > PRINTED_PRECISION * other) {
        throw refusal(fmt::format("a boundary at {:g} eV", own), fmt::format("{:g} eV", other));
      }
    }
  }
}

// Gives a nuclide to the columns that have only a MAT, and drops the blocks for which none is
// known.
void CovarianceLibrary::name_partner_materials() {
  std::map<int, std::set<Nuclide>> nuclides_by_mat;
  for (const CovarianceSet& set : sets_) {
    for (const auto& [mat, nuclide] : set.materials) nuclides_by_mat[mat].insert(nuclide);
  }
  for (CovarianceSet& set : sets_) {
    std::set<int> absent;
    for (CovarianceBlock& block : set.blocks) {
      if (!block.column_mat) continue;
      const int mat = *block.column_mat;
      const std::set<Nuclide>& partners = nuclides_by_mat[mat];
      if (partners.size() > 1) {
        throw InputError::at(
            set.source, "has covariances with MAT {}, which the tapes give to both {} and {}", mat,
            nuclide_name(*partners.begin()), nuclide_name(*partners.rbegin()));
      }
      if (partners.empty()) {
        absent.insert(mat);
      } else {
        block.columns.nuclide = *partners.begin();
        block.column_mat.reset();
      }
    }
    std::erase_if(set.blocks, [](const auto& block) { return block.column_mat.has_value(); });
    for (const int mat : absent) {
      notes_.push_back(
          fmt::format("{}: its covariances with MAT {} are left out, as no tape has that material",
                      set.source, mat));
    }
  }
}

// What a set does not declare is relative, but for a spectrum whose size shows that it is not.
bool CovarianceLibrary::is_absolute(const CovarianceSet& set, const CovarianceBlock& block) {
  if (!block.is_of_densities) return set.is_absolute.value_or(false);
  if (!set.is_absolute.value_or(block.largest_entry() < LARGEST_DENSITY_COVARIANCE)) return false;
  notes_.push_back(fmt::format(
      "{}: its covariance of {} is taken as absolute, per eV squared. NJOY omits entries below "
      "1e-20, which loses the spectrum's tails; a relative tape keeps them",
      set.source, reaction_name(block.rows)));
  return true;
}

void CovarianceLibrary::add(Entry entry) {
  const CovarianceBlock& block = block_of(entry);
  entry.is_transposed = block.columns < block.rows;
  const Pair pair = std::minmax(block.rows, block.columns);
  const auto [position, is_new] = blocks_.emplace(pair, entry);
  const Entry& earlier = position->second;
  if (is_new || matrix_of(earlier).isApprox(matrix_of(entry), PRINTED_PRECISION)) return;

  const std::string& source = sets_[entry.set].source;
  const std::string clash =
      fmt::format("its covariance of {} with {} differs from that of {}", reaction_name(pair.first),
                  reaction_name(pair.second), sets_[earlier.set].source);
  const bool is_mirror = earlier.set == entry.set && earlier.is_transposed != entry.is_transposed;
  if (block_of(earlier).rows.nuclide == block.rows.nuclide && !is_mirror) {
    throw InputError::at(
        source,
        "{}; leave one out or, if one is of an isomer, list it as {{ file = \"...\", isomer = 1 }}",
        clash);
  }
  notes_.push_back(fmt::format("{}: {}, which is the one used", source, clash));
}

// A lump keeps the reactions that have no covariance of their own or of their parent.
void CovarianceLibrary::collect_lumps() {
  for (const CovarianceSet& set : sets_) {
    for (const auto& [reaction, lump] : set.lumps) {
      if (has({reaction.nuclide, lump}) && !has(reaction)) lumps_.emplace(reaction, lump);
    }
  }
  std::erase_if(lumps_, [&](const auto& member) {
    const auto& [nuclide, number] = member.first;
    const std::optional<int> parent = parent_of(number);
    return is_sum(number) || (parent && holder_of({nuclide, *parent}));
  });
}

// The reaction under which the library keeps a file's reaction, if it does.
std::optional<Reaction> CovarianceLibrary::label_of(const Reaction& reaction) const {
  const auto& [nuclide, number] = reaction;
  if (!has(reaction) || is_sum(number) || number == mt::MEAN_COSINE) return std::nullopt;
  const std::optional<int> parent = parent_of(number);
  if (parent && holder_of({nuclide, *parent})) return std::nullopt;
  const Reaction total_nu{nuclide, mt::NU_TOTAL}, chi{nuclide, mt::CHI};
  const bool is_part_of_nu = number == mt::NU_PROMPT || number == mt::NU_DELAYED;
  if (is_part_of_nu && has(total_nu)) return std::nullopt;
  if (number == mt::NU_PROMPT) return total_nu;
  if (number == mt::CHI_PROMPT) return has(chi) ? std::nullopt : std::optional(chi);
  return reaction;
}

void CovarianceLibrary::keep_independent_reactions() {
  std::map<Pair, Entry> kept;
  for (auto [pair, entry] : blocks_) {
    const auto first = label_of(pair.first), second = label_of(pair.second);
    if (!first || !second) continue;
    if (*second < *first) entry.is_transposed = !entry.is_transposed;
    kept.emplace(std::minmax(*first, *second), entry);
  }
  blocks_ = std::move(kept);
}

bool CovarianceLibrary::has(const Nuclide& nuclide) const {
  const Reaction before_all{nuclide, std::numeric_limits<int>::min()};
  const auto next = blocks_.lower_bound({before_all, before_all});
  return next != blocks_.end() && next->first.first.nuclide == nuclide;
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
  double variance = 0;
  for (const auto& [row, first, values] : block_of(blocks_.at({reaction, reaction})).bands) {
    variance += profile[row] * values.dot(profile.segment(first, values.size()));
  }
  return variance;
}

const CovarianceSet& CovarianceLibrary::set_of(const Reaction& reaction) const {
  return sets_[blocks_.at({reaction, reaction}).set];
}

bool CovarianceLibrary::is_prompt(const Reaction& reaction) const {
  if (!has(reaction)) return false;
  // ENDF's spectrum of MT 18 is that of the prompt neutrons.
  return reaction.mt == mt::CHI ||
         block_of(blocks_.at({reaction, reaction})).rows.mt == mt::NU_PROMPT;
}

const Vector* CovarianceLibrary::group_values(const Reaction& reaction) const {
  const Reaction in_file =
      has(reaction) ? block_of(blocks_.at({reaction, reaction})).rows : reaction;
  for (const CovarianceSet& set : sets_) {
    if (set.group_values.contains(in_file)) return &set.group_values.at(in_file);
  }
  return nullptr;
}

std::optional<Reaction> CovarianceLibrary::holder_of(const Reaction& reaction) const {
  if (has(reaction)) return reaction;
  const auto member = lumps_.find(reaction);
  if (member == lumps_.end()) return std::nullopt;
  return Reaction{reaction.nuclide, member->second};
}

std::map<Reaction, Vector> CovarianceLibrary::shares_of(const Reaction& whole,
                                                        const std::set<int>& known_parts) const {
  if (!has(whole.nuclide)) return {};
  std::vector<int> parts;
  std::map<Reaction, Vector> shares;
  for (int part = 1; part <= mt::LAST_PART; ++part) {
    if (parent_of(part) != whole.mt) continue;
    const std::optional<Reaction> holder = holder_of({whole.nuclide, part});
    if (!holder) continue;
    parts.push_back(part);
    if (!known_parts.contains(part)) shares[*holder] = Vector::Ones(groups());
  }
  const bool has_lump =
      std::ranges::any_of(shares, [](const auto& share) { return is_lump(share.first.mt); });
  if (!has_lump || !can_make_up(whole.mt, parts)) return {};
  if (shares.size() == 1) return shares;

  // A lump's cross section is no measure of its share if it also holds other channels.
  for (const auto& [member, lump] : lumps_) {
    const bool is_other = parent_of(member.mt) != whole.mt || known_parts.contains(member.mt);
    if (is_other && shares.contains({member.nuclide, lump})) return {};
  }
  Vector total = Vector::Zero(groups());
  for (auto& [holder, share] : shares) {
    const Vector* cross_section = group_values(holder);
    if (cross_section == nullptr) return {};
    share = *cross_section;
    total += share;
  }
  for (auto& [holder, share] : shares) {
    share = (total.array() > 0).select(share.cwiseQuotient(total), 0);
  }
  return shares;
}

const CovarianceBlock& CovarianceLibrary::block_of(const Entry& entry) const {
  return sets_[entry.set].blocks[entry.block];
}

Matrix CovarianceLibrary::matrix_of(const Entry& entry) const {
  const CovarianceBlock& block = block_of(entry);
  Matrix matrix = block.dense(groups());
  if (entry.is_absolute && block.is_of_densities && block.rows == block.columns) {
    // NJOY cuts tiny entries from the ends of a row, and their mirror images may be left.
    matrix = (matrix.array() == 0).select(matrix.transpose(), matrix).eval();
  }
  if (entry.is_absolute) {
    matrix.array().colwise() *= relative_scale(block.rows, entry).array();
    matrix.array().rowwise() *= relative_scale(block.columns, entry).transpose().array();
  }
  if (entry.is_transposed) matrix.transposeInPlace();
  return matrix;
}

// What makes one side of an absolute block relative. It is zero below a reaction's threshold.
Vector CovarianceLibrary::relative_scale(const Reaction& reaction, const Entry& entry) const {
  const CovarianceSet& set = sets_[entry.set];
  const auto own = set.group_values.find(reaction);
  const Vector* values = own != set.group_values.end() ? &own->second : group_values(reaction);
  if (values == nullptr) {
    throw InputError::at(set.source,
                         "is absolute, but no tape gives the group values of {} (MF 3 or 5) that "
                         "would make it relative",
                         reaction_name(reaction));
  }
  Vector scale = (values->array() == 0).select(0, values->cwiseInverse());
  if (block_of(entry).is_of_densities) {
    const Vector widths = set.boundaries.tail(groups()) - set.boundaries.head(groups());
    scale.array() *= widths.array();
  }
  return scale;
}

}  // namespace abic::nuclear
