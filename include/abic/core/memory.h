#pragma once

#include <string>
#include <string_view>

namespace abic {

// Throws InputError, with both sizes, unless this process can still get so many bytes. Call it
// before they are taken. `what` is the subject of "needs about 12 GiB", as "this adjustment".
void require_memory(double bytes, std::string_view what);

// The most that this process has held.
double peak_memory_bytes();

// As "12.5 GiB".
std::string bytes_text(double bytes);

}  // namespace abic
