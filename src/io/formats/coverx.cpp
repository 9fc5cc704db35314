// SCALE's covariance libraries: binary, on cards, or as dense text. Groups count from the highest
// energy, and a matrix is a band of values for each group.
#include <algorithm>
#include <deque>
#include <numeric>

#include "abic/core/limits.h"
#include "abic/core/memory.h"
#include "abic/core/progress.h"
#include "abic/core/text.h"
#include "abic/io/formats/nuclear_files.h"
#include "abic/nuclear/identifiers.h"
#include "io/formats/coverx_records.h"
#include "io/formats/nuclear_text.h"

namespace abic::io {
namespace {

using nuclear::CovarianceBlock;
using nuclear::Reaction;
using Record = CoverxRecord;

// The format's NTYPE.
enum MatrixType : int { ABSOLUTE = 1, RELATIVE = 2, CORRELATION = 3 };

bool is_cards(std::string_view start) {
  TextCursor words(start, "");
  return words.word() == "0v" && words.word().starts_with("cov");
}

// A title, then the numbers of groups, type, matrices and reactions, and then the highest energy.
bool is_dense(std::string_view start) {
  TextCursor lines(start, "");
  lines.line();
  TextCursor control(lines.line(), "");
  std::vector<int> counts;
  while (const auto count = whole_number(control.word())) counts.push_back(*count);
  const std::string_view energy = lines.word();
  return counts.size() == 4 && control.at_end() && counts[1] >= ABSOLUTE &&
         counts[1] <= CORRELATION && !whole_number(energy) && fortran_real(energy) > 1e3;
}

// SCALE names a nuclide by its zaid, and converters from NJOY by its MAT, with 181 for chi. Below
// 10000, no zaid ends in 20 or more, and only an element's ends in 00.
Reaction reaction_of(int identifier, int mt) {
  const int ending = identifier % 100;
  const bool is_mat = identifier < 1000 || ending >= 20 || (ending == 0 && identifier % 1000 != 0);
  if (const auto nuclide = nuclear::nuclide_of_mat(identifier); nuclide && is_mat) {
    return {*nuclide, mt == 181 ? nuclear::mt::CHI : mt};
  }
  const int isomer = nuclear::isomer_in_zaid(identifier);
  return {{isomer > 0 ? identifier % 1'000'000 : identifier, isomer}, mt};
}

// Writers disagree on whether the bands between two reactions are by the groups of the second or of
// the first. The wrong way gives correlations above 1, so this counts them both ways.
class Orientation {
 public:
  explicit Orientation(Index groups)
      : groups_(groups), most_waiting_(std::clamp<Index>(8'000'000 / groups / groups, 1, 256)) {}

  // The block's rows are the second reaction's.
  void add(const CovarianceBlock& block) {
    if (block.rows == block.columns) {
      Vector& sds = sds_[block.rows] = Vector::Zero(groups_);
      for (const auto& [row, first, values] : block.bands) {
        if (row < first || row >= first + values.size()) continue;
        sds[row] = std::sqrt(std::abs(values[row - first]));
      }
      std::erase_if(waiting_, [&](const CovarianceBlock& earlier) { return count(earlier); });
    } else if (!count(block)) {
      if (std::ssize(waiting_) == most_waiting_) waiting_.pop_front();
      waiting_.push_back(block);
    }
  }

  bool is_by_first() const { return 2 * faults_by_first_ < faults_by_second_; }
  bool is_decided() const { return is_by_first() || 2 * faults_by_second_ < faults_by_first_; }

 private:
  // False if a reaction's own block is yet to come.
  bool count(const CovarianceBlock& block) {
    if (!sds_.contains(block.rows) || !sds_.contains(block.columns)) return false;
    faults_by_second_ += faults(block, sds_.at(block.rows), sds_.at(block.columns));
    faults_by_first_ += faults(block, sds_.at(block.columns), sds_.at(block.rows));
    return true;
  }

  static Index faults(const CovarianceBlock& block, const Vector& rows, const Vector& columns) {
    constexpr double LARGEST_CORRELATION = 1.01;
    Index count = 0;
    for (const auto& [row, first, values] : block.bands) {
      const auto sds = columns.segment(first, values.size()).array();
      count += (values.array().abs() > LARGEST_CORRELATION * rows[row] * sds).count();
    }
    return count;
  }

  Index groups_;
  Index most_waiting_;
  std::map<Reaction, Vector> sds_;
  std::deque<CovarianceBlock> waiting_;
  Index faults_by_first_ = 0, faults_by_second_ = 0;
};

class CoverxReader {
 public:
  CoverxReader(CoverxRecords& records, const std::string& file, const nuclear::BlockFilter& keeps)
      : records_(records), keeps_(keeps) {
    set_.source = file;
  }

  nuclear::CovarianceSet read_banded() && {
    const std::vector<int> control = records_.integers(Record::file_control, 7);
    if (control[1] != control[0] || control[2] != 0) {
      throw InputError::at(records_.place(),
                           "has {} groups, of which {} are of neutrons and {} of photons; only "
                           "libraries of neutrons alone are read",
                           control[0], control[1], control[2]);
    }
    set_sizes(control[0], control[3], control[5]);
    records_.skip_description(control[6]);
    set_boundaries(records_.reals(Record::boundaries, groups_ + 1));
    read_group_values(checked_count(control[4], "reactions", limits::TABLE_ROWS));
    read_matrices([&](int done) { return done < matrices_; }, &CoverxReader::read_bands);
    if (!records_.at_end()) {
      set_.notes.push_back(fmt::format("what follows its {} matrices is not read", matrices_));
    }
    return std::move(set_);
  }

  nuclear::CovarianceSet read_dense(TextCoverx& text) && {
    // SCALE's group structures all end here.
    constexpr double LOWEST_ENERGY = 1e-5;
    const std::vector<int> control = records_.integers(Record::file_control, 4);
    set_sizes(control[0], control[1], control[2]);
    if (type_ != RELATIVE) {
      throw InputError::at(records_.place(),
                           "has matrices of the type {}, but dense text lacks the cross sections "
                           "that would make them relative covariances, which are the type 2",
                           type_);
    }
    Vector energies(groups_ + 1);
    energies.head(groups_) = records_.reals(Record::boundaries, groups_);
    const bool lacks_lowest = whole_number(text.next_word()) > 0;
    energies[groups_] = lacks_lowest ? LOWEST_ENERGY : records_.reals(Record::boundaries, 1)[0];
    set_boundaries(energies);
    read_matrices([&](int done) { return done < matrices_ || !records_.at_end(); },
                  &CoverxReader::read_rows);
    return std::move(set_);
  }

 private:
  int checked_count(int count, std::string_view what, std::int64_t most) const {
    if (count >= 1 && count <= most) return count;
    throw InputError::at(records_.place(), "has {} {}, but needs from 1 to {}, the limit", count,
                         what, most);
  }

  void set_sizes(int groups, int type, int matrices) {
    groups_ = checked_count(groups, "groups", limits::COVARIANCE_GROUPS);
    matrices_ = checked_count(matrices, "matrices", limits::TABLE_ROWS);
    if (type < ABSOLUTE || type > CORRELATION) {
      throw InputError::at(records_.place(), "has matrices of the type {}, not 1, 2 or 3", type);
    }
    type_ = type;
    set_.is_absolute = type != RELATIVE;
  }

  void set_boundaries(const Vector& falling) {
    const Vector& energies = set_.boundaries = falling.reverse();
    if (!energies.allFinite() || energies[0] < 0 ||
        (energies.tail(groups_).array() <= energies.head(groups_).array()).any()) {
      throw InputError::at(records_.place(),
                           "the energy boundaries must fall from the highest to the lowest");
    }
  }

  void read_group_values(Index reactions) {
    const std::vector<int> list = records_.integers(Record::reactions, 3 * reactions);
    for (Index i = 0; i < reactions; ++i) {
      const Vector values = records_.reals(Record::group_values, 2 * groups_);
      const Reaction reaction = reaction_of(list[3 * i], list[3 * i + 1]);
      set_.group_values[reaction] = values.head(groups_).reverse();
      if (type_ == CORRELATION) absolute_sds_[reaction] = values.tail(groups_).reverse();
    }
  }

  // Adds the band of `group`, which starts at `first`, less the zeros at its ends.
  void add_band(CovarianceBlock& block, Index group, Index first,
                const Eigen::Ref<const Vector>& values) const {
    Index begin = 0, end = values.size();
    while (begin < end && values[begin] == 0) ++begin;
    while (begin < end && values[end - 1] == 0) --end;
    if (begin == end) return;
    block.bands.push_back(
        {groups_ - 1 - group, groups_ - first - end, values.segment(begin, end - begin).reverse()});
  }

  // A matrix may lie in several records, of some groups each.
  void read_bands(CovarianceBlock& block, int parts) {
    checked_count(parts, "records for one matrix", groups_);
    std::vector<int> control = records_.integers(Record::band_control, 2 * groups_ + parts);
    const std::span<int> part_sizes = std::span(control).last(parts);
    if (parts == 1) part_sizes[0] = static_cast<int>(groups_);
    if (std::ranges::min(part_sizes) < 0 ||
        std::accumulate(part_sizes.begin(), part_sizes.end(), Index{0}) != groups_) {
      throw InputError::at(records_.place(), "a matrix's records do not make up its {} groups",
                           groups_);
    }
    const auto width = [&](Index group) -> Index { return control[2 * group]; };
    const auto first = [&](Index group) { return group + 1 - control[2 * group + 1]; };
    for (Index j = 0; j < groups_; ++j) {
      if (width(j) == 0 || (width(j) > 0 && first(j) >= 0 && first(j) + width(j) <= groups_)) {
        continue;
      }
      throw InputError::at(records_.place(),
                           "group {} has {} values from group {}, outside the {} groups", j + 1,
                           width(j), first(j) + 1, groups_);
    }
    Index group = 0;
    for (const int size : part_sizes) {
      const Index end = group + size;
      Index count = 0;
      for (Index j = group; j < end; ++j) count += width(j);
      const Vector values = records_.reals(Record::matrix, count);
      for (Index used = 0; group < end; used += width(group++)) {
        add_band(block, group, first(group), values.segment(used, width(group)));
      }
    }
  }

  void read_rows(CovarianceBlock& block, int /*parts*/) {
    for (Index group = 0; group < groups_; ++group) {
      add_band(block, group, 0, records_.reals(Record::matrix, groups_));
    }
  }

  void read_matrices(const std::function<bool(int)>& has_more,
                     void (CoverxReader::*read_values)(CovarianceBlock&, int)) {
    Orientation orientation(groups_);
    Stage stage({"matrices", matrices_});
    for (int done = 0; has_more(done); ++done) {
      const std::vector<int> head = records_.integers(Record::matrix_control, 5);
      if (head[0] <= 0 || head[2] <= 0) {
        throw InputError::at(records_.place(), "a matrix is of the nuclides {} and {}", head[0],
                             head[2]);
      }
      CovarianceBlock block{reaction_of(head[2], head[3]), reaction_of(head[0], head[1])};
      (this->*read_values)(block, head[4]);
      stage.reach(std::min(done, matrices_));
      if (block.bands.empty()) continue;
      orientation.add(block);
      if (keeps_(block)) keep(std::move(block));
    }
    for (CovarianceBlock& block : set_.blocks) {
      if (orientation.is_by_first()) std::swap(block.rows, block.columns);
      if (type_ == CORRELATION) multiply_by_sds(block);
    }
    if (!orientation.is_decided()) note_doubtful_orientation();
  }

  void keep(CovarianceBlock block) {
    // Memory is asked for ahead of the blocks, this many numbers at a time.
    constexpr Index STEP = 10'000'000;
    for (const CovarianceBlock::Band& band : block.bands) kept_numbers_ += band.values.size();
    if (kept_numbers_ > limits::MATRIX_ENTRIES) {
      throw InputError::at(set_.source, "has over {} numbers for the nuclides in use, the limit",
                           limits::MATRIX_ENTRIES);
    }
    if (kept_numbers_ > granted_numbers_) {
      granted_numbers_ = kept_numbers_ + STEP;
      with_place(set_.source, [] { require_memory(STEP * sizeof(double), "reading on"); });
    }
    set_.blocks.push_back(std::move(block));
  }

  void multiply_by_sds(CovarianceBlock& block) const {
    const auto sds_of = [&](const Reaction& reaction) -> const Vector& {
      if (absolute_sds_.contains(reaction)) return absolute_sds_.at(reaction);
      throw InputError::at(set_.source, "has correlations of {}, but no standard deviations",
                           nuclear::reaction_name(reaction));
    };
    const Vector &rows = sds_of(block.rows), &columns = sds_of(block.columns);
    for (auto& [row, first, values] : block.bands) {
      values.array() *= rows[row] * columns.segment(first, values.size()).array();
    }
  }

  void note_doubtful_orientation() {
    const auto matters = [&](const CovarianceBlock& block) {
      if (block.rows == block.columns) return false;
      const Matrix values = block.dense(groups_);
      return !values.isApprox(values.transpose(), 1e-4);
    };
    if (std::ranges::none_of(set_.blocks, matters)) return;
    set_.notes.emplace_back(
        "its correlations do not show which way a matrix between two reactions lies, so each row "
        "is taken for a group of the second, as other readers of SCALE's libraries take it");
  }

  CoverxRecords& records_;
  const nuclear::BlockFilter& keeps_;
  nuclear::CovarianceSet set_;
  Index groups_ = 0;
  int type_ = RELATIVE;
  int matrices_ = 0;
  std::map<Reaction, Vector> absolute_sds_;
  Index kept_numbers_ = 0, granted_numbers_ = 0;
};

using Path = std::filesystem::path;

nuclear::CovarianceSet read_binary(const Path& path, const nuclear::BlockFilter& keeps) {
  BinaryCoverx records(path);
  return CoverxReader(records, path.string(), keeps).read_banded();
}

nuclear::CovarianceSet read_cards(const Path& path, const nuclear::BlockFilter& keeps) {
  TextCoverx records(path, true);
  return CoverxReader(records, path.string(), keeps).read_banded();
}

nuclear::CovarianceSet read_dense(const Path& path, const nuclear::BlockFilter& keeps) {
  TextCoverx records(path, false);
  return CoverxReader(records, path.string(), keeps).read_dense(records);
}

}  // namespace

const NuclearFormat COVERX_BINARY{
    .name = "COVERX, binary", .recognises = BinaryCoverx::recognises, .read_library = read_binary};
const NuclearFormat COVERX_CARDS{
    .name = "COVERX, cards", .recognises = is_cards, .read_library = read_cards};
const NuclearFormat COVERX_DENSE{
    .name = "COVERX, dense text", .recognises = is_dense, .read_library = read_dense};

}  // namespace abic::io
