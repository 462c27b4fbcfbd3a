// With no arguments, lists the table. With ENTRY FOLDER, applies that entry to FOLDER's cases.json and
// operands.safetensors, prints a line for each case, and leaves the destinations in results.safetensors.

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>
#include <weft/io/safetensors.hpp>

#include "conformance/call.hpp"

namespace conformance {
namespace {

using nlohmann::json;
using Buffers = std::map<std::string, weft::AnyTensor>;

constexpr int unwritten = 0xA5;

struct Entry {
  json description;
  void (*apply)(Call&);
};

std::vector<Entry>& entries() {
  static std::vector<Entry> added;
  return added;
}

weft::Dims dims_of(const json& numbers) {
  weft::Dims dims;
  for (const json& number : numbers) dims.push_back(number.get<weft::Index>());
  return dims;
}

weft::Layout layout_of(const json& place) {
  return {dims_of(place.at("shape")), dims_of(place.at("strides")), place.at("offset").get<weft::Index>()};
}

void* data_of(weft::AnyTensor& buffer) { return const_cast<std::byte*>(buffer.bytes().data()); }

class JsonCall final : public Call {
 public:
  JsonCall(const json& request, std::size_t number, Buffers& operands, Buffers& results)
      : request_(request), prefix_(std::to_string(number) + "."), operands_(operands), results_(results) {
    for (const auto& option : request.at("options").items()) {
      for (const json& text : option.value()) {
        reals_[option.key()].push_back(std::strtod(text.get<std::string>().c_str(), nullptr));
        integers_[option.key()].push_back(std::strtoll(text.get<std::string>().c_str(), nullptr, 10));
      }
    }
  }

  Memory operand(std::size_t number) override {
    return {data_of(operands_.at(prefix_ + std::to_string(number))), layout_of(request_.at("operands").at(number))};
  }

  /// A result that the case does not foresee is stored row-major.
  Memory destination(weft::DType type, const weft::Dims& shape) override {
    const std::size_t number = reply_["shapes"].size();
    reply_["shapes"].push_back(std::vector<weft::Index>(shape.begin(), shape.end()));
    reply_["dtypes"].push_back(to_string(type));
    const json& places = request_.at("destinations");
    const bool foreseen = number < places.size() && dims_of(places[number].at("shape")) == shape;
    const weft::Index size = foreseen ? places[number].at("size").get<weft::Index>() : shape.product();
    weft::AnyTensor& buffer = results_[prefix_ + std::to_string(number)];
    weft::visit_dtype(type, [&]<class T>(T /*tag*/) { buffer = weft::empty<T>({size}); });
    if (size > 0) std::memset(data_of(buffer), unwritten, buffer.bytes().size());
    return {data_of(buffer), foreseen ? layout_of(places[number]) : weft::Layout(shape)};
  }

  std::span<const double> reals(const char* option) override { return reals_[option]; }
  std::span<const weft::Index> integers(const char* option) override { return integers_[option]; }

  const json& reply_from(const Entry& entry) {
    try {
      entry.apply(*this);
    } catch (const weft::Error& error) {
      reply_["error"] = error.what();
    }
    return reply_;
  }

 private:
  const json& request_;
  std::string prefix_;
  Buffers& operands_;
  Buffers& results_;
  std::map<std::string, std::vector<double>> reals_;
  std::map<std::string, std::vector<weft::Index>> integers_;
  json reply_ = {{"shapes", json::array()}, {"dtypes", json::array()}};
};

void run(const Entry& entry, const std::filesystem::path& folder) {
  Buffers operands;
  Buffers results;
  for (const auto& [name, buffer] : weft::load_safetensors(folder / "operands.safetensors")) operands[name] = buffer;
  const json requests = json::parse(std::ifstream(folder / "cases.json"));
  for (std::size_t number = 0; number < requests.size(); ++number) {
    // Flushed, so that the count of lines tells which case crashed.
    std::cout << JsonCall(requests[number], number, operands, results).reply_from(entry) << std::endl;
  }
  weft::save_safetensors(folder / "results.safetensors", results);
}

}  // namespace

void add_entry(const char* name, std::initializer_list<OperandType> operands, void (*apply)(Call&)) {
  json description = {{"name", name}, {"dtypes", json::array()}, {"ranks", json::array()}};
  for (const OperandType& operand : operands) {
    description["dtypes"].push_back(to_string(operand.dtype));
    description["ranks"].push_back(operand.rank);
  }
  entries().push_back({description, apply});
}

}  // namespace conformance

int main(int argc, char** argv) {
  if (argc == 3) {
    conformance::run(conformance::entries().at(std::stoul(argv[1])), argv[2]);
  } else {
    for (const auto& entry : conformance::entries()) std::cout << entry.description << '\n';
  }
}
