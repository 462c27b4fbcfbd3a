// Ranks sentences against the first one, by MiniLM. It reads a line of token ids for each sentence, and prints the
// cosine and the number of each later line, best first.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>
#include <weft/io/npy.hpp>
#include <weft/io/safetensors.hpp>
#include <weft/weft.hpp>

#include "minilm.hpp"

namespace {

using Sentence = std::vector<weft::Index>;

std::vector<Sentence> read_sentences(std::istream& input) {
  std::vector<Sentence> sentences;
  for (std::string line; std::getline(input, line);) {
    std::istringstream words(line);
    Sentence& sentence = sentences.emplace_back();
    for (weft::Index id = 0; !(words >> std::ws).eof(); sentence.push_back(id)) {
      if (!(words >> id)) throw std::runtime_error("not a list of token ids: " + line);
    }
    if (sentence.empty()) throw std::runtime_error("a line has no token ids");
  }
  if (sentences.empty()) throw std::runtime_error("there are no sentences on the standard input");
  return sentences;
}

/// Runs the sentences as one batch, padded to the longest.
weft::Tensor<float, 2> embed(const MiniLM& model, const std::vector<Sentence>& sentences) {
  std::size_t longest = 0;
  for (const Sentence& sentence : sentences) longest = std::max(longest, sentence.size());
  auto ids = weft::zeros<weft::Index>({sentences.size(), longest});
  auto mask = ids;
  for (std::size_t row = 0; row < sentences.size(); ++row) {
    std::copy(sentences[row].begin(), sentences[row].end(), &ids(row, 0));
    mask(row, weft::range(0, sentences[row].size())) = 1;
  }
  return model(ids, mask);
}

}  // namespace

int main(int argc, char** argv) {
  std::string weights;
  std::string save_embeddings;
  CLI::App app("Ranks lines of token ids on the standard input against the first, with MiniLM");
  app.add_option("--weights", weights, "The model's safetensors file")->required()->check(CLI::ExistingFile);
  app.add_option("--save-embeddings", save_embeddings, "Writes the embeddings as npy");
  CLI11_PARSE(app, argc, argv);
  try {
    const auto embeddings = embed(MiniLM(weft::load_safetensors(weights)), read_sentences(std::cin));
    const auto cosines = weft::eval(weft::matmul(embeddings(weft::range(1, weft::none)), embeddings(0)));
    const auto [ranked, order] = weft::topk(cosines, cosines.size());
    for (weft::Index place = 0; place < ranked.size(); ++place) {
      std::printf("%.4f %d\n", ranked(place), static_cast<int>(order(place)) + 1);
    }
    if (!save_embeddings.empty()) weft::save_npy(save_embeddings, embeddings);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
