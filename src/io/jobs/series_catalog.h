// All the series that a job could use, by name: those of `data`, and those that the formulas in
// `series` make of them. Only the ones that are asked for are read or computed.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "abic/average/series.h"
#include "abic/io/base/job_value.h"

namespace abic::io {

// A series that has not been read yet.
struct PendingSeries {
  std::string name;
  std::function<average::Series()> make;
};

class SeriesCatalog {
 public:
  // `data` is where messages point to.
  SeriesCatalog(JobValue data, std::vector<PendingSeries> stored);

  // Adds one entry of `series`. Its name may have fields such as {a}, and then stands for a series
  // for each match of the formula's first name with fields. A new series hides one of its name.
  // The constants must outlive the catalog.
  void define(const std::string& name, const JobValue& formula,
              const average::Constants& constants);

  // The series that are `wanted`, in the job's order. With none wanted, there must be just one.
  std::vector<average::Series> take(const std::set<std::string>& wanted) &&;

 private:
  struct Entry {
    PendingSeries pending;
    std::optional<average::Series> made = {};

    average::Series& series();
  };

  void add(PendingSeries pending);
  PendingSeries derived(const std::string& name, const average::FormulaText& formula,
                        const average::Constants& constants) const;
  std::string listed_names() const;

  JobValue data_;
  std::vector<std::unique_ptr<Entry>> entries_;
  // The last entry with each name.
  std::map<std::string, Entry*, std::less<>> by_name_;
};

}  // namespace abic::io
