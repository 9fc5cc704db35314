// Student's distribution. The degrees of freedom need not be whole.
#pragma once

namespace abic::average {

// The chance of a value above t.
double student_tail(double t, double degrees_of_freedom);
// A value lies within this of zero 95% of the time.
double student_95(double degrees_of_freedom);

}  // namespace abic::average
