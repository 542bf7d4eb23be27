#pragma once

#include "tahr/tune/trial.h"

namespace tahr {

/// How every report begins, by which the store knows its own.
inline constexpr std::string_view kReportStart = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Hyperparameter search</title><style>)";

/// An HTML page with learning curves, the score against each parameter, and all trials. It has no script and no link.
std::string report_of(const std::vector<Trial>& trials, const SearchObjective& objective);

}  // namespace tahr
