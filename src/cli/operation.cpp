#include "cli/operation.hpp"

#include <unistd.h>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "cli/input.hpp"
#include "cli/output.hpp"
#include "json/check.hpp"
#include "ops/arguments.hpp"

namespace kite::cli {
namespace {

/// One line on stderr, rewritten in place, once the work has taken a noticeable time.
class Progress : Pinned {
 public:
  explicit Progress(std::string_view verb) : verb_(verb) {}
  ~Progress() {
    if (is_shown_) write_all(STDERR_FILENO, "\r\x1b[K");
  }

  void show(std::size_t done, std::int64_t total) {
    const auto now = std::chrono::steady_clock::now();
    if (!is_terminal_ || now - shown_at_ < Millis(200)) return;
    shown_at_ = now;
    is_shown_ = true;
    write_all(STDERR_FILENO, fmt::format("\r{} {} of {}\x1b[K", verb_, done, total));
  }

 private:
  std::string_view verb_;
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  bool is_shown_ = false;
  std::chrono::steady_clock::time_point shown_at_ = std::chrono::steady_clock::now();
};

bool takes_list(const Option& argument) {
  return argument.type.kind == Type::Kind::either &&
         argument.type.element.front().kind == Type::Kind::list;
}

Flag flag_for(const Option& argument) {
  if (argument.required || argument.type.title.starts_with('['))
    return {argument.type.title, "", argument.help};
  std::string name = "--" + argument.name;
  std::ranges::replace(name, '_', '-');
  return {name, argument.type.kind == Type::Kind::flag ? "" : argument.type.title, argument.help,
          takes_list(argument)};
}

json::Value value_of(const Option& argument, const std::string& flag, const Arguments& given) {
  if (takes_list(argument)) return given.all(flag);
  if (argument.type.title == ops::kFileContent && !argument.required) {
    TextDecoder decoder;
    std::string text = decoder.feed(read_input(given.text(flag).value_or("")));
    text += decoder.finish();
    if (!json::is_utf8(text)) throw UsageError("{}: the file is not text", flag);
    return text;
  }
  switch (argument.type.kind) {
    case Type::Kind::flag: return true;
    case Type::Kind::count: return given.count(flag);
    case Type::Kind::object: {
      const std::string text = given.text(flag).value_or("");
      if (const auto error = json::check(text))
        throw UsageError("{}: not JSON at byte {}: {}", flag, error->offset, error->message);
      return json::View(text);
    }
    case Type::Kind::duration:
      return fmt::format("{}ms", given.duration(flag).value_or(Millis(0)).count());
    case Type::Kind::choice: {
      const std::vector<std::string_view> names(argument.type.choices.begin(),
                                                argument.type.choices.end());
      return names.at(given.choice<std::size_t>(flag, names).value_or(0));
    }
    default: return given.text(flag);
  }
}

int run_on(const std::string& path, const Face& face, const Arguments& arguments,
           const Setting& checked) {
  const ops::Operation& operation = ops::operation_named(face.operation);
  ops::OutsideContext context(path);
  context.manifest_path = arguments.text("--manifest");
  const std::string result = [&] {
    Progress progress(face.doing);
    context.on_progress = std::bind_front(&Progress::show, &progress);
    return operation.run(context, checked).text();
  }();
  arguments.has("--json") ? print_json(result)
                          : print(face.text({json::View(result), arguments, context}));
  return face.exit_status ? face.exit_status(json::View(result)) : 0;
}

int run(const Face& face, const Arguments& arguments) {
  const Setting checked = read_flags(ops::operation_named(face.operation), arguments);
  const std::vector<std::string> paths = ops::candidate_queues(queue_choice(arguments));
  if (paths.size() == 1) return run_on(paths.front(), face, arguments, checked);
  if (face.among_several == Several::refuse) ops::refuse_several(paths);
  if (face.among_several == Several::pick || arguments.has("--json"))
    return run_on(ops::likeliest_queue(paths), face, arguments, checked);
  int status = 0;
  for (const std::string& path : paths) {
    if (path != paths.front()) print("\n");
    try {
      status = std::max(status, run_on(path, face, arguments, checked));
    } catch (const Error& error) {
      // One damaged queue must not hide the others.
      log::plain(log::Level::error, fmt::format("kite: {}", error.what()));
      status = kFailed;
    }
  }
  return status;
}

}  // namespace

Setting read_flags(const ops::Operation& operation, const Arguments& given) {
  json::Object object;
  for (const Option& argument : operation.arguments) {
    const std::string flag = flag_for(argument).name;
    if (given.has(flag)) object.add(argument.name, value_of(argument, flag, given));
  }
  try {
    return ops::read_arguments(operation, object.text());
  } catch (const ops::ArgumentError& error) {
    throw UsageError("--{}", error.what());
  }
}

std::vector<Flag> with_queue_flags(std::vector<Flag> flags) {
  flags.push_back({"--manifest", "FILE", "Use this manifest's queue"});
  flags.push_back({"--queue", "FILE", "Use this queue"});
  flags.push_back(json_flag());
  return flags;
}

ops::QueueChoice queue_choice(const Arguments& arguments) {
  return {arguments.text("--queue"), arguments.text("--manifest")};
}

Command command_for(const Face& face) {
  const ops::Operation& operation = ops::operation_named(face.operation);
  std::vector<Flag> flags;
  std::ranges::transform(operation.arguments, std::back_inserter(flags), flag_for);
  return {operation.name.substr(operation.name.rfind('.') + 1), operation.help,
          with_queue_flags(std::move(flags)), std::bind_front(run, face)};
}

std::string call(ops::Context& context, std::string_view operation, const Arguments& arguments) {
  const ops::Operation& declared = ops::operation_named(operation);
  return declared.run(context, read_flags(declared, arguments)).text();
}

}  // namespace kite::cli
