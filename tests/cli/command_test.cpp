// Runs the weft command as a user does.

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>

#include "io/files.hpp"
#include "onnx/messages.hpp"
#include "weft/graph/json.hpp"
#include "weft/io/npy.hpp"
#include "weft/io/npz.hpp"
#include "weft/io/safetensors.hpp"

namespace {

namespace fs = std::filesystem;
using namespace weft;
using namespace weft::test;

/// A folder with model.json, which gives "/sum" = x + y + (1 + 2) for vectors of any one length, and in.npz.
struct Session : Folder {
  Session() {
    Graph graph;
    const ValueId x = graph.add_input("x", {DType::float32, {dyn}});
    const ValueId y = graph.add_input("y=", {DType::float32, {dyn}});
    const ValueId three = graph.add("add", {graph.add_scalar(DType::float32, 1), graph.add_scalar(DType::float32, 2)});
    graph.add_output("/sum", graph.add("add", {graph.add("add", {x, y}), three}));
    save_json(*this / "model.json", graph);
    save_npz(*this / "in.npz", {{"y=", tens}, {"x", ones}});
    save_npy(*this / "x.npy", ones);
    save_npy(*this / "y.npy", tens);
  }

  int status_of(const std::string& arguments, const std::string& errors = "stderr") const {
    const std::string command = "cd '" + *this / "" + "' && '" WEFT_COMMAND "' " + arguments + " >stdout 2>" + errors;
    const int status = std::system(command.c_str());
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  /// What it prints.
  std::string succeeds(const std::string& arguments) const {
    INFO(arguments);
    CHECK(status_of(arguments) == 0);
    CHECK(contents_of(*this / "stderr").empty());
    return contents_of(*this / "stdout");
  }

  void refuses(const std::string& arguments, const std::string& cause) const {
    INFO(arguments);
    CHECK(status_of(arguments) == 2);
    const std::string message = contents_of(*this / "stderr");
    CHECK(message == doctest::Contains(cause.c_str()));
    CHECK(message.starts_with("weft: "));
    CHECK(message.find('\n') == message.size() - 1);
    CHECK(contents_of(*this / "stdout").empty());
  }

  Tensor<float, 1> ones = {1, 2}, tens = {10, 20};
};

TEST_CASE_FIXTURE(Session, "help and version") {
  for (const char* verb : {"info", "run", "bench", "opt", "quantize", "draw"}) {
    CHECK(succeeds("--help") == doctest::Contains(verb));
    CHECK(succeeds(verb + std::string(" --help")) == doctest::Contains("MODEL"));
  }
  CHECK(succeeds("--version").starts_with("weft 0."));
  refuses("", "a verb is required");
  refuses("walk", "walk");
  refuses("run model.json", "--output is required; see weft run --help");
}

TEST_CASE_FIXTURE(Session, "info") {
  CHECK(succeeds("info model.json") == R"(inputs:
  x  float32[?]
  y=  float32[?]
outputs:
  /sum  float32[?]
operators:
  add  3
unsupported: nothing
constants: 2, of 8 bytes
)");
  CHECK(succeeds("info model.json --nodes") == doctest::Contains("%5 = add(%0, %1)"));
  refuses("info missing.onnx", "missing.onnx");
  refuses("info in.npz", "in.npz");
  file("{]", "broken");
  refuses("info broken", "not valid JSON");
}

TEST_CASE_FIXTURE(Session, "run reads and writes each format") {
  succeeds("run model.json --input in.npz --output out.npz --threads 1");
  CHECK(has_values<float>(load_npz(*this / "out.npz").at("/sum"), {14, 25}));
  succeeds("run --input x=y.npy --input y==y.npy model.json --output out.npy");
  CHECK(has_values<float>(load_npy(*this / "out.npy"), {23, 43}));
  save_safetensors(*this / "in.safetensors", {{"x", ones}, {"y=", ones}});
  succeeds("run model.json -i in.safetensors -o out.safetensors");
  CHECK(has_values<float>(load_safetensors(*this / "out.safetensors").at("/sum"), {5, 7}));

  fs::create_directory(*this / "samples");
  const Tensor<float, 1> one = {5};
  fs::copy(*this / "in.npz", *this / "samples/a.npz");
  save_npz(*this / "samples/b.npz", {{"x", one}, {"y=", one}});
  succeeds("run model.json --input samples --output results --compress");
  CHECK(has_values<float>(load_npz(*this / "results/a.npz").at("/sum"), {14, 25}));
  CHECK(has_values<float>(load_npz(*this / "results/b.npz").at("/sum"), {13}));
  refuses("run model.json --input samples --output samples/", "would replace");
}

TEST_CASE_FIXTURE(Session, "a refused run leaves every file whole") {
  const std::string old = file("old", "out.npz");
  const std::string inputs = contents_of(*this / "in.npz");
  save_npy(*this / "double.npy", Tensor<double, 1>{1, 2});
  save_npy(*this / "long.npy", Tensor<float, 1>{1, 2, 3});
  const std::string run = "run model.json --output out.npz ";
  refuses(run + "-i x=x.npy", R"(no "y=": the model takes "x" float32[?], "y=" float32[?])");
  refuses(run + "-i in.npz -i z=x.npy", R"("z" is no input)");
  refuses(run + "-i in.npz -i x=x.npy", R"("x" twice)");
  refuses(run + "-i x.npy", "write --input NAME=x.npy");
  refuses(run + "-i x=double.npy -i y==y.npy", "float64");
  refuses(run + "-i x=long.npy -i y==y.npy", "3");
  refuses(run + "-i in.npz --threads 0", "--threads");
  refuses("run model.json -i in.npz -o in.npz", "would replace in.npz");
  refuses("run model.json -i in.npz -o ./model.json", "would replace model.json");
  refuses("run model.json -i in.npz -o nowhere/out.npz", "nowhere/out.npz");
  CHECK(contents_of(old) == "old");
  CHECK(contents_of(*this / "in.npz") == inputs);
}

TEST_CASE_FIXTURE(Session, "an output that cannot be written leaves the earlier one") {
  for (const std::string verb : {"run -i in.npz -o out.npz", "run -i in.npz -o out.npy",
                                 "run -i in.npz -o out.safetensors", "opt -o out.json", "draw -o out.dot"}) {
    const std::string output = file("old", verb.substr(verb.rfind(' ') + 1));
    file("", "stdout");
    const auto count = file_count();
    // The message leaves through a pipe, which the limit on file sizes spares.
    const std::string limited = "(ulimit -f 0; '" WEFT_COMMAND "' " + verb + " model.json 2>&1; echo status $?)";
    REQUIRE(std::system(("cd '" + *this / "" + "' && " + limited + " | cat >stdout").c_str()) == 0);
    CHECK(contents_of(*this / "stdout") == doctest::Contains("cannot write: File too large\nstatus 2"));
    CHECK(contents_of(output) == "old");
    CHECK(file_count() == count);
  }
}

TEST_CASE_FIXTURE(Session, "no verb replaces a model's weights") {
  const std::string data = file(bytes_of({1.0F, 2.0F}), "model.data");
  file(onnx::model(onnx::input("x", {2}) + onnx::input("y=", {2}) +
                   onnx::initializer("w", onnx::f32, {2}, onnx::external("model.data")) + onnx::output("w")),
       "model.onnx");
  const std::string constants = json_data_files(*this / "model.json").at(0).string();
  const std::string before = contents_of(data) + contents_of(constants);
  for (const std::string verb : {"run -i in.npz", "opt", "draw", "quantize --dynamic"}) {
    refuses(verb + " model.onnx -o model.data", "would replace model.data");
    refuses(std::string(verb).append(" model.json -o ").append(constants), "would replace");
  }
  CHECK(contents_of(data) + contents_of(constants) == before);
}

TEST_CASE_FIXTURE(Session, "bench") {
  const auto report =
      nlohmann::json::parse(succeeds("bench model.json -i in.npz --threads 1 --runs 5 --json --profile"));
  CHECK(report.at("min_us").get<double>() > 0);
  CHECK(report.at("median_us").get<double>() >= report.at("min_us").get<double>());
  CHECK(report.at("load_us").get<double>() > 0);
  CHECK(report.at("runs").get<int>() == 5);
  CHECK(report.at("threads").get<int>() == 1);
  CHECK(report.at("profile").at(0).at("operators").get<std::string>() == doctest::Contains("add"));
  CHECK(succeeds("bench model.json -i in.npz --seconds 0") == doctest::Contains("2 runs"));
}

TEST_CASE_FIXTURE(Session, "opt") {
  CHECK(succeeds("opt --list") == doctest::Contains("--aggressive-reduce-constant"));
  const std::string report =
      succeeds("opt model.json --passes fold_constants,set_input_shapes --args x:2 -o model.json");
  CHECK(report.starts_with("fold_constants: changed, 7 -> 5 nodes\n"));
  CHECK(load_json(*this / "model.json").type_of(0).shape == Dims{2});
  succeeds("run model.json --input in.npz --output out.npy");
  CHECK(has_values<float>(load_npy(*this / "out.npy"), {14, 25}));

  refuses("opt model.json --passes unfold -o new.json", "unfold");
  refuses("opt model.json --passes remove_dead --args x:2 -o new.json", "args");
  refuses("opt model.json -o new.onnx", "not ONNX");
  refuses("opt", "MODEL is required");
  CHECK(!fs::exists(*this / "new.json"));
}

TEST_CASE_FIXTURE(Session, "draw") {
  const std::string dot = succeeds("draw model.json");
  CHECK(dot.starts_with("digraph"));
  succeeds("draw model.json --output model.dot");
  CHECK(contents_of(*this / "model.dot") == dot);
  refuses("draw model.json --output model.json", "would replace");
}

/// Adds net.json, which gives tanh(x w) for rows of 32, and three samples.npy for it.
struct QuantizeSession : Session {
  QuantizeSession() {
    Graph graph;
    const ValueId x = graph.add_input("x", {DType::float32, {dyn, 32}});
    const ValueId product =
        graph.add({.op = "matmul", .inputs = {x, graph.add_constant(waves({32, 32}))}, .name = "dense"});
    graph.add_output("y", graph.add("tanh", {product}));
    save_json(*this / "net.json", graph);
    save_npy(*this / "samples.npy", waves({3, 32}));
  }

  static AnyTensor waves(const Dims& shape, float height = 0.2F) {
    AnyTensor x(detail::uninitialized_elements(DType::float32, shape));
    for (Index at = 0; at < x.size(); ++at) x.data<float>()[at] = height * std::sin(static_cast<float>(at * at));
    return x;
  }

  Reals results_of(const std::string& model) const {
    succeeds("run " + model + " -i samples.npy -o y.npy");
    return reals_of(load_npy(*this / "y.npy"));
  }
};

TEST_CASE_FIXTURE(QuantizeSession, "quantize saves a model that is near float, and reports on it") {
  const Reals exact = results_of("net.json");
  for (const std::string options : {"", "--method min-max --unsigned --couple-add", "--dynamic"}) {
    const std::string report = succeeds("quantize net.json --calibrate samples.npy --output small.json " + options);
    for (const char* part :
         {"%  matmul \"dense\": ", "Still float:\n        1  tanh: ", "Constants: 0.0041 MB before"}) {
      CHECK(report == doctest::Contains(part));
    }
    CHECK(succeeds("info small.json") == doctest::Contains("integer_matmul  1"));
    const Reals found = results_of("small.json");
    double differences = 0, values = 0;
    for (std::size_t at = 0; at < exact.size(); ++at) {
      differences += std::pow(found.at(at) - exact[at], 2);
      values += exact[at] * exact[at];
    }
    const double percent = 100 * std::sqrt(differences / values);
    CHECK(percent < 2);
    const std::string before_error = "Output \"y\": ";
    CHECK(std::abs(std::stod(report.substr(report.find(before_error) + before_error.size())) - percent) < 0.01);
  }
  CHECK(succeeds("quantize net.json --dynamic -o small.json").find("error") == std::string::npos);
}

TEST_CASE_FIXTURE(QuantizeSession, "quantize refuses bad samples, and an earlier output stays whole") {
  const std::string start = "quantize net.json -o small.json ";
  succeeds(start + "-c samples.npy");
  const Reals before = results_of("small.json");
  save_npy(*this / "narrow.npy", waves({3, 31}));
  save_npy(*this / "none.npy", waves({0, 32}));
  save_npy(*this / "nan.npy", waves({3, 32}, std::nanf("")));
  save_npz(*this / "other.npz", {{"z", ones}});
  refuses(start, "give samples with --calibrate");
  for (const char* option : {"-c ", "--dynamic -c "}) {
    refuses(start + option + "missing.npz", "missing.npz");
    refuses(start + option + "other.npz", "\"z\" is no input");
    refuses(start + option + "none.npy", "there are no samples of \"x\"");
    refuses(start + option + "narrow.npy", "float32[3, 31], which is no series of float32[?, 32]");
    refuses(start + option + "nan.npy", "the samples of input 'x' hold no finite number");
  }
  refuses("quantize model.json -o small.json -c x=x.npy -c y==samples.npy", "has 3 samples, but \"x\" has 2");
  refuses("quantize net.json -c samples.npy -o net.json", "would replace");
  refuses("quantize net.json -c samples.npy -o samples.npy", "would replace");
  refuses("quantize small.json --dynamic -o smaller.json", "quantized already");
  CHECK(results_of("small.json") == before);
}

TEST_CASE_FIXTURE(QuantizeSession, "quantize shows progress on a terminal") {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  REQUIRE((terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0));
  REQUIRE(status_of("quantize net.json -c samples.npy -o small.json", ptsname(terminal)) == 0);
  std::string shown;
  for (char letter = 0; read(terminal, &letter, 1) == 1;) shown += letter;
  close(terminal);
  CHECK(shown == doctest::Contains("Calibrating: 1 of 3\rCalibrating: 2 of 3\rCalibrating: 3 of 3"));
}

}  // namespace
