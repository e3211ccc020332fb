// The layout of both programs' --help, from which tools/package/man_page.py makes the man pages.
#ifndef CORECAST_COMMON_HELP_FORMAT_H_
#define CORECAST_COMMON_HELP_FORMAT_H_

#include <CLI/CLI.hpp>
#include <algorithm>
#include <string>

namespace corecast {

// CLI11's own wraps lines, and repeats the global options under every command.
class HelpFormat final : public CLI::Formatter {
 public:
  // `name` is the whole command, such as "corecast hook add".
  std::string make_help(const CLI::App* app, std::string name,
                        CLI::AppFormatMode /*mode*/) const override {
    std::string usage = name + " [OPTIONS]";
    std::string positionals;
    std::string options;
    std::string commands;
    const CLI::App* parent = app->get_parent();
    const auto inherited =
        parent != nullptr ? parent->get_options() : decltype(app->get_options()){};
    for (const CLI::Option* option : app->get_options()) {
      if (std::ranges::find(inherited, option) != inherited.end()) continue;
      const bool positional = option->get_positional();
      if (positional) usage += " " + make_option_usage(option);
      (positional ? positionals : options) +=
          Entry(make_option_name(option, positional) + make_option_opts(option),
                option->get_description());
    }
    for (const CLI::App* command : app->get_subcommands(nullptr)) {
      commands += Entry(command->get_name(), command->get_description());
    }
    if (!commands.empty()) usage += " [SUBCOMMAND]";
    return app->get_description() + "\nUsage: " + usage + "\n" +
           Section("Positionals:\n", positionals) + Section("Options:\n", options) +
           Section("Subcommands:\n", commands) + Section("", app->get_footer()) + "\n";
  }

 private:
  static std::string Entry(const std::string& name, const std::string& description) {
    constexpr size_t kDescriptionColumn = 30;
    const std::string start = "  " + name;
    const std::string gap = start.size() < kDescriptionColumn
                                ? std::string(kDescriptionColumn - start.size(), ' ')
                                : "\n" + std::string(kDescriptionColumn, ' ');
    return start + gap + description + "\n";
  }

  static std::string Section(const std::string& heading, const std::string& body) {
    return body.empty() ? "" : "\n" + heading + body;
  }
};

}  // namespace corecast

#endif  // CORECAST_COMMON_HELP_FORMAT_H_
