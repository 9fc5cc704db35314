#include "abic/io/store/run_file.h"

#include <algorithm>
#include <bit>

#include "abic/core/error.h"
#include "abic/io/base/document_forms.h"
#include "abic/io/store/format_1.h"

namespace abic::io {
namespace {

namespace fs = std::filesystem;

constexpr Index LARGEST_BLOCK = 1 << 16;

bool is_format_1(const Hdf5File& file) {
  return file.integer_attribute("format_version") == 1;
}

// The subtrees, and then the partial block.
Matrix tallies_of(const runner::RunState& state) {
  std::vector<runner::Tally> tallies = state.tree.subtrees();
  tallies.push_back(state.partial);
  Matrix matrix(tallies.size(), state.partial.size());
  for (Index row = 0; row < matrix.rows(); ++row) {
    std::copy(tallies[row].begin(), tallies[row].end(), matrix.row(row).begin());
  }
  return matrix;
}

std::int64_t tally_checksum(const Matrix& tallies, std::int64_t samples) {
  return checksum_of(std::span(tallies.data(), tallies.size()), samples);
}

// It covers what the tallies mean: their histograms' ranges, and where their whole blocks end.
std::int64_t layout_checksum(const RunLayout& layout, std::int64_t samples) {
  return checksum_of(layout.histogram_ranges, samples - samples % layout.block_size);
}

// Without `is_outdated`, the sums must be those of the layout.
runner::RunState read_state(const Hdf5File& file, const RunLayout& layout, bool is_outdated) {
  const Hdf5Group checkpoint = file.group("checkpoint");
  const Matrix tallies = checkpoint.dataset("tallies").read_matrix();
  const std::int64_t samples = checkpoint.integer_attribute("samples").value_or(0);
  const std::int64_t blocks = samples / layout.block_size;
  const bool has_sound_layout =
      is_format_1(file) ||
      checkpoint.integer_attribute("layout_checksum") == layout_checksum(layout, samples);
  if (checkpoint.integer_attribute("checksum") != tally_checksum(tallies, samples) ||
      !has_sound_layout) {
    throw InputError("its checkpoint is damaged");
  }
  if (tallies.rows() != std::popcount(static_cast<std::uint64_t>(blocks)) + 1 ||
      (!is_outdated && static_cast<std::size_t>(tallies.cols()) != layout.tally_size)) {
    throw InputError("its checkpoint has other blocks or sums than this build of abic uses");
  }
  std::vector<runner::Tally> subtrees;
  for (const auto& row : tallies.rowwise()) subtrees.emplace_back(row.begin(), row.end());
  runner::Tally partial = std::move(subtrees.back());
  subtrees.pop_back();
  return {runner::TallyTree(blocks, std::move(subtrees)), std::move(partial), samples};
}

// Whether the file is a run of which `test` holds. RunFile says what is wrong with any other.
bool is_run_that(const fs::path& path, const std::function<bool(const Hdf5File&)>& test) {
  try {
    return test(Hdf5File::open(path));
  } catch (const InputError&) {
    return false;
  }
}

bool has_kept_samples(const Hdf5File& file) {
  return file.group("checkpoint").integer_attribute("keeps_samples") == 1;
}

}  // namespace

RunFile::RunFile(const OutputRequest& request, RunLayout layout, std::int64_t samples)
    : command_(request.command), output_(request), layout_(std::move(layout)) {
  owns_log_name_ = may_replace_log(request.inputs);
  if (!request.overwrite && output_.is_occupied()) {
    reading_stored_run([&](const Hdf5File& file) { take_up(file, samples); });
  }
  if (!layout_.fields.empty() && !owns_log_name_) {
    throw InputError::at(log_path().string(),
                         "is in the way: kept samples wait under that name, and abic did not write "
                         "it; move it, or choose another output");
  }
}

RunFile::~RunFile() {
  std::error_code ignored;
  if (log_is_spare_ && owns_log_name_) fs::remove(log_path(), ignored);
}

fs::path RunFile::log_path() const {
  return output_.path().string() + ".samples";
}

bool RunFile::may_replace_log(const std::vector<fs::path>& inputs) const {
  if (!fs::exists(fs::symlink_status(log_path()))) return true;
  if (is_among(log_path(), inputs)) return false;
  if (SampleLog::is_log(log_path())) return true;
  // A side file of format 1 has no mark of its own, and is known by its checkpoint.
  return is_run_that(output_.path(), [](const Hdf5File& file) {
    return file.integer_attribute("finished") == 0 && has_kept_samples(file) &&
           file.group("checkpoint").integer_attribute("marks_side_file") != 1;
  });
}

void RunFile::reading_stored_run(const std::function<void(const Hdf5File&)>& read) const {
  try {
    with_default_place(output_.name(), [&] { read(Hdf5File::open(output_.name())); });
  } catch (const InputError& error) {
    throw InputError::at(
        error.place(), "{}; choose another output, or start again with --overwrite", error.cause());
  }
}

bool RunFile::keeps_samples(const fs::path& path) {
  return is_run_that(path, has_kept_samples);
}

void RunFile::adopt_layout(const Hdf5File& file) {
  const Hdf5Group checkpoint = file.group("checkpoint");
  const Index size = checkpoint.integer_attribute("block_size").value_or(0);
  if (size < 1 || size > LARGEST_BLOCK ||
      (is_format_1(file) && !format_1::is_block_size(command_, size))) {
    throw InputError("its checkpoint is damaged: no run has blocks of {} samples", size);
  }
  layout_.block_size = size;
  if (is_format_1(file)) {
    layout_.histogram_ranges = format_1::histogram_ranges(file);
  } else {
    const Vector ranges = checkpoint.dataset("histogram_ranges").read_vector();
    layout_.histogram_ranges.assign(ranges.begin(), ranges.end());
  }
}

void RunFile::take_up(const Hdf5File& file, std::int64_t samples) {
  const Hdf5Group checkpoint = file.group("checkpoint");
  const auto compare = is_format_1(file) ? format_1::first_difference : first_difference;
  if (const auto name = compare(checkpoint.group("identity"), layout_.identity)) {
    const bool may_be_repair = *name == "projection" && layout_.identity.has_repaired_prior;
    throw InputError("was written with another {}{}", describe_difference(*name),
                     may_be_repair ? ", or with M as given, which this run repairs; then the job "
                                     "key repair = false resumes it"
                                   : "");
  }
  // The closure tests of format 1 had other fits and other sums.
  is_outdated_ = is_format_1(file) && command_ == "closure";
  const Index own_block_size = layout_.block_size;
  adopt_layout(file);
  runner::RunState stored = read_state(file, layout_, is_outdated_);
  if (stored.samples > samples) {
    throw InputError("holds {} samples, more than the {} asked for", stored.samples, samples);
  }
  saved_samples_ = stored.samples;
  if (is_outdated_) {
    layout_.block_size = own_block_size;
    return;
  }
  const bool kept_samples = has_kept_samples(file);
  if (kept_samples && layout_.fields.empty()) throw InputError("holds kept samples");
  // Samples that were not kept must be drawn again.
  if (!kept_samples && !layout_.fields.empty()) return;

  state_ = std::move(stored);
  was_finished_ = file.integer_attribute("finished") == 1;
  has_same_job_ = checkpoint.integer_attribute("job_checksum") == checksum_of(layout_.job_text);
  // A run that was killed as it finished leaves its side file behind.
  log_is_spare_ = kept_samples && was_finished_;
  stored_mark_ = {state_.tree.blocks() * layout_.block_size,
                  checkpoint.integer_attribute("samples_checksum").value_or(0)};
  if (kept_samples && !was_finished_) {
    log_.emplace(log_path(), layout_.fields, layout_.block_size).resume(stored_mark_);
  }
  const std::string drawn_with = checkpoint.text_attribute("vector_target").value_or("");
  const bool is_listed = drawn_with.find(layout_.vector_target) != std::string::npos;
  layout_.vector_target = is_listed ? drawn_with : drawn_with + ", " + layout_.vector_target;
}

void RunFile::begin(RunLayout layout) {
  layout_ = std::move(layout);
  if (layout_.fields.empty() || log_) return;
  log_.emplace(log_path(), layout_.fields, layout_.block_size);
  log_is_spare_ = true;
  if (!was_finished_) return log_->start();
  reading_stored_run([&](const Hdf5File& file) { log_->restore(file, stored_mark_); });
}

void RunFile::save_checkpoint(const runner::RunState& state, const Document& results) {
  save(state, false, results);
}

void RunFile::save_finished(const runner::RunState& state, const Document& results) {
  save(state, true, results);
}

void RunFile::save_copy(const runner::RunState& state, const fs::path& source) {
  const bool holds_state = is_run_that(source, [&](const Hdf5File& file) {
    return file.integer_attribute("finished") == 1 && has_kept_samples(file) &&
           file.group("checkpoint").integer_attribute("checksum") ==
               tally_checksum(tallies_of(state), state.samples);
  });
  if (!holds_state) throw InputError::at(source.string(), "no longer holds this run's samples");
  output_.replace_with_copy(source);
  log_is_spare_ = true;
}

void RunFile::save(const runner::RunState& state, bool finished, const Document& results) {
  output_.write([&](const Hdf5Group& file) {
    file.set_attribute("finished", finished ? 1 : 0);
    file.set_attribute("vector_target", layout_.vector_target);
    file.set_attribute("samples", state.samples);
    file.write("job", layout_.job_text);
    write_document(file, results);

    const Hdf5Group checkpoint = file.create_group("checkpoint");
    const Matrix tallies = tallies_of(state);
    const std::vector<double>& ranges = layout_.histogram_ranges;
    checkpoint.write("tallies", tallies);
    checkpoint.write("histogram_ranges", {std::ssize(ranges)}, ranges.data());
    checkpoint.set_attribute("samples", state.samples);
    checkpoint.set_attribute("block_size", layout_.block_size);
    checkpoint.set_attribute("checksum", tally_checksum(tallies, state.samples));
    checkpoint.set_attribute("layout_checksum", layout_checksum(layout_, state.samples));
    checkpoint.set_attribute("job_checksum", checksum_of(layout_.job_text));
    checkpoint.set_guarded_attribute("vector_target", layout_.vector_target);
    checkpoint.set_attribute("keeps_samples", log_ ? 1 : 0);
    write_identity(checkpoint.create_group("identity"), layout_.identity);
    if (!log_) return;
    checkpoint.set_attribute("samples_checksum", log_->mark().checksum);
    if (finished) return log_->move_to(file);
    checkpoint.set_attribute("marks_side_file", log_->has_header() ? 1 : 0);
    log_->commit();
  });
  saved_samples_ = state.samples;
  log_is_spare_ = finished || !log_;
}

}  // namespace abic::io
