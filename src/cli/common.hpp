#pragma once

#include <CLI/CLI.hpp>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "weft/core/parallel.hpp"
#include "weft/graph/json.hpp"
#include "weft/io/mapped_file.hpp"
#include "weft/onnx/load.hpp"

// What the verbs share.

namespace weft::cli {

namespace fs = std::filesystem;

inline std::string first_bytes(const fs::path& path, std::size_t count) {
  return std::string(detail::map_file(path.string(), path).contents.substr(0, count));
}

/// In lower case, with its dot.
inline std::string extension_of(const fs::path& path) { return CLI::detail::to_lower(path.extension().string()); }

inline CLI::Option* add_model_option(CLI::App& verb, std::string& path) {
  return verb.add_option("MODEL", path, "An ONNX file, or weft's JSON")->type_name("");
}

inline bool is_json(const fs::path& model) {
  // No ONNX model starts like JSON, white space or a byte order mark.
  return extension_of(model) == ".json" || first_bytes(model, 1).find_first_of("{ \t\r\n\xEF") == 0;
}

inline Graph load_model(const fs::path& path) { return is_json(path) ? load_json(path) : load_onnx(path); }

/// Refuses an output that would replace a file that the verb reads.
inline void check_distinct(std::string_view verb, const fs::path& output, const fs::path& source) {
  std::error_code missing;
  if (fs::equivalent(output, source, missing)) {
    detail::fail(verb, "the output would replace ", source.string(), ", which it is made from");
  }
}

/// Refuses an output that would replace a model or its weights. It reads the model only once an output exists.
class ModelGuard {
 public:
  ModelGuard(std::string_view verb, fs::path model) : verb_(verb), model_(std::move(model)) {}

  void check(const fs::path& output) {
    check_distinct(verb_, output, model_);
    check_weights(output);
  }

  void check_weights(const fs::path& output) {
    std::error_code missing;
    if (!fs::exists(output, missing)) return;
    if (!weights_) weights_ = is_json(model_) ? json_data_files(model_) : onnx_data_files(model_);
    for (const fs::path& file : *weights_) check_distinct(verb_, output, file);
  }

 private:
  std::string_view verb_;
  fs::path model_;
  std::optional<std::vector<fs::path>> weights_;
};

inline void check_json_output(std::string_view verb, const fs::path& output) {
  if (extension_of(output) == ".onnx") detail::fail(verb, "the output is weft's JSON, not ONNX; name it .json");
}

/// Applies the count as soon as it is parsed.
inline void add_threads_option(CLI::App& verb) {
  const auto use = [](int threads) {
#ifdef _OPENMP
    omp_set_num_threads(threads);
#else
    if (threads > 1) throw CLI::ValidationError("--threads", "this weft was built without OpenMP");
#endif
  };
  verb.add_option_function<int>("-t,--threads", use, "The most threads to use (default: one for each core)")
      ->check(CLI::Range(1, 1024).description(""))
      ->type_name("N");
}

}  // namespace weft::cli
