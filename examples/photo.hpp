#pragma once

#include <stb_image.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <weft/weft.hpp>

/// Undoes one of EXIF's eight orientations.
inline weft::View<const std::uint8_t, 3> upright(const weft::View<const std::uint8_t, 3>& stored, int orientation) {
  const int mirroring = (orientation - 1) % 4;
  const auto turned = orientation > 4 ? weft::transpose(stored, 0, 1) : stored;
  const auto mirrored = mirroring == 1 || mirroring == 2 ? weft::flip(turned, 1) : turned;
  return mirroring >= 2 ? weft::flip(mirrored, 0) : mirrored;
}

/// Decodes a JPEG or PNG, grey or with alpha too, to [height, width, 3].
inline weft::Tensor<std::uint8_t, 3> load_photo(const std::string& path, int orientation) {
  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(stbi_load(path.c_str(), &width, &height, nullptr, 3),
                                                         stbi_image_free);
  if (!pixels) throw std::runtime_error("cannot read " + path + " as a JPEG or PNG: " + stbi_failure_reason());
  return upright({pixels.get(), {height, width, 3}}, orientation);
}

/// The matrix that resamples the middle `window` of `length` pixels to `size`, with an antialiased bicubic filter.
inline weft::Tensor<float, 2> resampling_matrix(weft::Index length, double window, weft::Index size) {
  const double scale = window / static_cast<double>(size);
  const double start = (static_cast<double>(length) - window) / 2;
  const auto centres = (weft::arange<float>(size) + 0.5) * scale + (start - 0.5);
  const auto d = weft::abs(weft::arange<float>(length) - centres(weft::whole, weft::newaxis)) / std::max(scale, 1.0);
  const auto cubic = weft::eval(
      weft::where(d < 1, (1.5 * d - 2.5) * d * d + 1, weft::where(d < 2, ((-0.5 * d + 2.5) * d - 4) * d + 2, 0)));
  return cubic / weft::sum(cubic, 1, weft::keepdims);
}

/// The centre of a photo as an ImageNet model's input: [1, 3, 224, 224], normalised.
inline weft::Tensor<float, 4> prepare_photo(const weft::Tensor<std::uint8_t, 3>& photo) {
  constexpr weft::Index size = 224;
  const auto [height, width, channels] = photo.shape();
  const double window = 0.95 * static_cast<double>(std::min(height, width));
  const auto planes = weft::cast<float>(weft::permute(photo, {2, 0, 1}));
  const auto resized = weft::matmul(weft::matmul(resampling_matrix(height, window, size), planes),
                                    weft::transpose(resampling_matrix(width, window, size)));
  const weft::Shaped<float, 3, 1, 1> mean = {{{0.485F}}, {{0.456F}}, {{0.406F}}};
  const weft::Shaped<float, 3, 1, 1> deviation = {{{0.229F}}, {{0.224F}}, {{0.225F}}};
  return weft::reshape((weft::clamp(resized, 0, 255) / 255 - mean) / deviation, {1, channels, size, size});
}
