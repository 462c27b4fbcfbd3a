#pragma once

#include <cstddef>
#include <filesystem>
#include <random>
#include <string>
#include <string_view>

using Random = std::minstd_rand;

// Each target defines these two.

/// Loads the input and uses the result. Nothing may escape, so it catches the refusals that are in order.
void fuzz(std::string_view input);
/// A change that knows the format. Half of all changes are libFuzzer's own.
void mutate(std::string& input, Random& random);

/// Writes a file into the working folder, and gives its path.
std::filesystem::path written(const std::filesystem::path& name, std::string_view contents);
/// Reads every byte.
void touch(const void* first, std::size_t bytes);
/// Reports a finding unless `holds`.
void require(bool holds, const char* what);

/// Replaces a number by one at the edge of some range, or a quoted word by another of the text.
void mutate_text(std::string& text, Random& random);
/// The same in a header that follows its own length, which has `width` bytes and stands at `offset`.
void mutate_header(std::string& file, std::size_t offset, std::size_t width, Random& random);
/// Puts an edge of some range into 2, 4 or 8 bytes.
void mutate_binary(std::string& bytes, Random& random);
/// Changes, drops, repeats or moves one field at any depth, and mends the lengths around it.
void mutate_protobuf(std::string& message, Random& random);
