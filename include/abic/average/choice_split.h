// Splits the spread of the candidates among the choices that make them: the model, each variation
// and each list of bounds.
#pragma once

#include <map>

#include "abic/average/analysis.h"
#include "abic/average/observations.h"

namespace abic::average {

class ChoiceSplit {
 public:
  ChoiceSplit(const Analysis& analysis, const Points& points);

  const std::vector<Source>& sources() const { return sources_; }
  // One for each source. They add up to ∑ weight × offset², where a candidate's offset is that of
  // its estimate from the average.
  Vector variances(const Vector& weights, const Vector& offsets) const;

 private:
  struct Choice {
    Index source;
    Index alternatives;
  };

  struct Model {
    // In the order that numbers its candidates.
    std::vector<Choice> choices;
    Index candidates = 1;
    // The source by which it differs from the model before it: 0, or a list of constants.
    Index differs_by = 0;
  };

  Index position_of(const Source& source);

  std::vector<Source> sources_;
  std::map<Source, Index> positions_;
  std::vector<Model> models_;
};

}  // namespace abic::average
