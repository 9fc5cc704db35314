#include "abic/average/student.h"

#include <boost/math/distributions/students_t.hpp>

namespace abic::average {
namespace {

using InDouble = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
using Student = boost::math::students_t_distribution<double, InDouble>;

}  // namespace

double student_tail(double t, double degrees_of_freedom) {
  return cdf(complement(Student(degrees_of_freedom), t));
}

double student_95(double degrees_of_freedom) {
  return quantile(Student(degrees_of_freedom), 0.975);
}

}  // namespace abic::average
