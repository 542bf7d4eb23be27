#pragma once

#include <string>
#include <vector>

#include "tahr/nn/model.h"

// Models as text for Graphviz.
namespace tahr {

struct DiagramOptions {
  bool show_shapes = false;
  bool show_dtype = false;
  bool show_layer_names = false;
  /// "TB" runs from top to bottom, and "LR" from left to right.
  std::string rankdir = "TB";
  /// Draws the layers of a nested model, and not one box for it.
  bool expand_nested = false;
  bool show_layer_activations = false;
  bool show_trainable = false;
};

/// A built model's layers and their connections.
std::string model_to_dot(const Model& model, const DiagramOptions& options = {});

/// A layer. Those that follow it at a greater depth are drawn inside it.
struct DiagramBox {
  std::string name;
  int depth = 0;
  std::vector<std::string> connected_to;
  std::vector<std::string> lines;
  std::string colour = "#cfe3f7";
};

std::string diagram_text(const std::string& title, const std::vector<DiagramBox>& boxes,
                         std::string_view rankdir = "TB");

}  // namespace tahr
