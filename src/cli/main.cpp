// The weft command. It exits with 0, or with 2 and one message.
// Each verb is a header, since CLI11 takes longer to compile than they all do.

#include <csignal>
#include <exception>
#include <iostream>
#include <new>
#include <sstream>
#include <string>
#include <string_view>

#include "bench.hpp"
#include "draw.hpp"
#include "info.hpp"
#include "opt.hpp"
#include "quantize.hpp"
#include "run.hpp"
#include "weft/io/text.hpp"

namespace {

int refuse(std::string_view message) {
  if (message.starts_with("weft::")) message.remove_prefix(6);
  std::istringstream lines("weft: " + std::string(message));
  for (std::string line; std::getline(lines, line);) std::cerr << weft::detail::printable(line) << '\n';
  return 2;
}

}  // namespace

int main(int argc, char** argv) {
  // Past a limit on file sizes, writing then fails with a message, and the temporary file is removed.
  std::signal(SIGXFSZ, SIG_IGN);

  CLI::App app("Inspects, runs, times, optimises, quantizes and draws models. A MODEL is an ONNX file or weft's JSON.",
               "weft");
  app.set_version_flag("--version", "weft " WEFT_VERSION);
  app.footer("`weft VERB --help` describes a verb. The exit status is 0, or 2 with one message.");
  app.require_subcommand(0, 1);
  weft::cli::add_info(app);
  weft::cli::add_run(app);
  weft::cli::add_bench(app);
  weft::cli::add_opt(app);
  weft::cli::add_quantize(app);
  weft::cli::add_draw(app);

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) return refuse("a verb is required; see weft --help");
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    const auto verbs = app.get_subcommands();
    return refuse(error.what() + ("; see weft " + (verbs.empty() ? "" : verbs[0]->get_name() + " ")) + "--help");
  } catch (const std::bad_alloc&) {
    return refuse("out of memory");
  } catch (const std::exception& error) {
    return refuse(error.what());
  }
  return std::cout.flush() ? 0 : refuse("cannot write to the standard output");
}
