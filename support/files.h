// Reading and writing whole files.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace tridiff {

// Throws BadInput if the file cannot be read or is longer than `max_bytes`.
std::string read_file(const std::filesystem::path& path, std::size_t max_bytes);

// Replaces the file in one step, so that no reader sees half of it. A symbolic link is replaced, and not followed.
// The file may still be lost in a power cut, so this is for scratch files and for what can be made again.
// This and the functions below throw CannotTest if the file system refuses.
void write_file(const std::filesystem::path& path, std::string_view text);

// The same, and the file and its name are on disk when it returns.
void write_synced(const std::filesystem::path& path, std::string_view text);

// The same, for a path that the user typed, which may be a link, a device or a pipe such as /dev/stdout.
void write_output(const std::filesystem::path& path, std::string_view text);

// Makes the folder and those above it. The names of the new ones are on disk when it returns.
void make_folders(const std::filesystem::path& folder);

// `folder / relative`, for a path that comes from stored data or lies in a folder that may have been downloaded.
// Throws BadInput if it is absolute, has "..", or leads through a symbolic link, since it could then leave the folder.
std::filesystem::path path_inside(const std::filesystem::path& folder, const std::filesystem::path& relative);

}  // namespace tridiff
