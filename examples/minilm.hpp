#pragma once

#include <string>
#include <vector>
#include <weft/io/safetensors.hpp>
#include <weft/weft.hpp>

/// all-MiniLM-L6-v2, a BERT encoder that embeds sentences, with the parameter names of transformers.
class MiniLM {
 public:
  explicit MiniLM(const weft::Safetensors& file)
      : words_(file.at("embeddings.word_embeddings.weight").as<float, 2>()),
        // Every token is of type 0, so that embedding joins the positions'.
        positions_(weft::constant(file.at("embeddings.position_embeddings.weight").as<float, 2>() +
                                  file.at("embeddings.token_type_embeddings.weight").as<float, 2>()(0))),
        norm_(file, "embeddings.LayerNorm") {
    for (int layer = 0; layer < layer_count; ++layer)
      layers_.emplace_back(file, "encoder.layer." + std::to_string(layer));
  }

  /// From token ids [batch, tokens], and a mask that is 0 on padding, to the last hidden state [batch, tokens, 384].
  auto encode(const auto& ids, const auto& mask) const {
    const auto visible = weft::eval(mask(weft::whole, weft::newaxis, weft::newaxis) != 0);
    auto x = weft::eval(norm_(weft::embedding(words_, ids) + positions_(weft::range(0, ids.shape()[1]))));
    for (const Layer& layer : layers_) x = layer(x, visible);
    return x;
  }

  /// From the same to sentence embeddings [batch, 384]: the mean over the tokens, scaled to length 1.
  auto operator()(const auto& ids, const auto& mask) const {
    const auto total = weft::eval(weft::sum(encode(ids, mask) * weft::unsqueeze(mask, -1), 1));
    return weft::eval(total / weft::maximum(weft::sqrt(weft::sum(total * total, -1, weft::keepdims)), 1e-12));
  }

 private:
  static constexpr int layer_count = 6;
  static constexpr int heads = 12;

  struct Linear {
    weft::Constant<float, 2> weight;
    weft::Constant<float, 1> bias;

    Linear(const weft::Safetensors& file, const std::string& name)
        : weight(file.at(name + ".weight").as<float, 2>()), bias(file.at(name + ".bias").as<float, 1>()) {}

    auto operator()(const auto& x) const { return weft::matmul(x, weft::transpose(weight)) + bias; }
  };

  struct Norm {
    weft::Constant<float, 1> gamma, beta;

    Norm(const weft::Safetensors& file, const std::string& name)
        : gamma(file.at(name + ".weight").as<float, 1>()), beta(file.at(name + ".bias").as<float, 1>()) {}

    auto operator()(const auto& x) const { return weft::layer_norm(x, gamma.shape(), gamma, beta, {.eps = 1e-12}); }
  };

  /// Biases, residuals and GELU run inside the matmuls, and splitting or joining the heads moves no data.
  struct Layer {
    Linear query, key, value, mix, widen, narrow;
    Norm after_attention, after_feed_forward;

    Layer(const weft::Safetensors& file, const std::string& name)
        : query(file, name + ".attention.self.query"),
          key(file, name + ".attention.self.key"),
          value(file, name + ".attention.self.value"),
          mix(file, name + ".attention.output.dense"),
          widen(file, name + ".intermediate.dense"),
          narrow(file, name + ".output.dense"),
          after_attention(file, name + ".attention.output.LayerNorm"),
          after_feed_forward(file, name + ".output.LayerNorm") {}

    auto operator()(const auto& x, const auto& visible) const {
      const auto [batch, tokens, width] = x.shape();
      const weft::Shape<4> by_head = {batch, tokens, heads, width / heads};
      const auto split = [&](const auto& e) { return weft::transpose(weft::reshape(e, by_head), 1, 2); };
      const auto context = weft::attention(split(query(x)), split(key(x)), split(value(x)), visible);
      const auto attended =
          weft::eval(after_attention(mix(weft::reshape(weft::transpose(context, 1, 2), x.shape())) + x));
      return weft::eval(after_feed_forward(narrow(weft::gelu(widen(attended))) + attended));
    }
  };

  weft::Constant<float, 2> words_, positions_;
  Norm norm_;
  std::vector<Layer> layers_;
};
