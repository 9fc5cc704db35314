#pragma once

// The output of a Monte Carlo run. A checkpoint and a finished run are the same kind of file: the
// results of the samples done so far, and what it takes to go on.

#include <optional>

#include "abic/io/base/output_file.h"
#include "abic/io/store/run_identity.h"
#include "abic/io/store/sample_log.h"
#include "abic/runner/runner.h"

namespace abic::io {

// All that a checkpoint holds beside the sums.
struct RunLayout {
  RunIdentity identity;
  std::size_t tally_size = 0;
  // A stored run keeps these two, which another build may have chosen otherwise.
  Index block_size = 0;
  std::vector<double> histogram_ranges = {};
  // Empty unless samples are kept.
  std::vector<RecordField> fields = {};
  std::string job_text = {};
  // The vector instructions that drew the samples: a list, if there were several kinds.
  std::string vector_target = {};
};

class RunFile {
 public:
  // Takes up the run that the file holds, unless the request is to overwrite it. Throws InputError,
  // and changes nothing, if that is another run, has more than `samples`, or is damaged.
  RunFile(const OutputRequest& request, RunLayout layout, std::int64_t samples);
  ~RunFile();

  // Whether going on with this file means keeping samples.
  static bool keeps_samples(const std::filesystem::path& path);

  // The given layout, with what the stored run has chosen.
  const RunLayout& layout() const { return layout_; }
  // The state to go on from.
  const runner::RunState& stored_state() const { return state_; }
  // The samples in the file. They are more than the state's if they must be drawn again.
  std::int64_t saved_samples() const { return saved_samples_; }
  // Whether they must be so because this release would not give the same results for them.
  bool is_outdated() const { return is_outdated_; }
  // Whether the file holds a finished run of this very job, scans and all.
  bool is_finished() const { return was_finished_ && has_same_job_; }

  // Call this before keep() and the saves, with the layout that the run has settled on. Until then
  // nothing is written.
  void begin(RunLayout layout);
  void keep(std::span<const double> block) { log_->append(block); }
  // Whether a checkpoint of this state would be ahead of the file.
  bool gains_from(const runner::RunState& state) const { return state.samples > saved_samples_; }
  void save_checkpoint(const runner::RunState& state, const Document& results);
  void save_finished(const runner::RunState& state, const Document& results);
  // For a finished run whose kept samples are in `source` alone. Throws InputError if that file
  // no longer holds this state.
  void save_copy(const runner::RunState& state, const std::filesystem::path& source);

 private:
  void take_up(const Hdf5File& file, std::int64_t samples);
  void adopt_layout(const Hdf5File& file);
  void reading_stored_run(const std::function<void(const Hdf5File&)>& read) const;
  void save(const runner::RunState& state, bool finished, const Document& results);
  std::filesystem::path log_path() const;
  bool may_replace_log(const std::vector<std::filesystem::path>& inputs) const;

  std::string command_;
  OutputFile output_;
  RunLayout layout_;
  runner::RunState state_;
  std::int64_t saved_samples_ = 0;
  bool was_finished_ = false;
  bool has_same_job_ = false;
  bool is_outdated_ = false;
  std::optional<SampleLog> log_;
  LogMark stored_mark_;
  // Whether the side file's name is free, or taken by a side file and not by a user's.
  bool owns_log_name_ = false;
  // Whether the side file is one that no checkpoint refers to.
  bool log_is_spare_ = false;
};

}  // namespace abic::io
