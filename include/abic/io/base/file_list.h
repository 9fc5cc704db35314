// Folders and wildcards, where a job lists files.
#pragma once

#include <filesystem>
#include <vector>

namespace abic::io {

// Whether the path is a folder, or has one of *, ? and [ and is not itself a file's name.
bool is_folder_or_wildcard(const std::filesystem::path& path);

// The files in a folder, or those that fit a wildcard, which any step of the path may have. They
// are in the order of their names, with "2" before "10", and hidden ones are left out. Any other
// path stands for itself. Throws InputError if there is no such file.
std::vector<std::filesystem::path> files_named(const std::filesystem::path& path);

}  // namespace abic::io
