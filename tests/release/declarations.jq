# Turns clang's syntax tree into C statements, each of which prints one fact about a declaration
# after `first_of_ours`. Names that end in _ are the headers' own business.

# The libraries allocate these one at a time, so they may grow at their ends.
def growing: IN("nrm2_hook", "nrm2_info", "nrm2_totals", "_trace_hook");

# Those of nameless unions and structures count as their holder's.
def members:
    .inner[]
    | if .kind == "RecordDecl" and (.name | not) then members
      else select(.kind == "FieldDecl" and (.name // "unused" | test("unused") | not)) end;

def text(fact): "puts(\(fact | @json));";
def number(fact; value): "printf(\"%s %lld\\n\", \(fact | @json), (long long)(\(value)));";

.inner
| .[(map(.name == "first_of_ours") | index(true)) + 1:][]
| select(.name // "" | endswith("_") | not)
| if .kind == "FunctionDecl" and .storageClass != "static" then
    text("function \(.name) \(.type.qualType)")
elif .kind == "VarDecl" then
    text("variable \(.name) \(.type.qualType)")
elif .kind == "TypedefDecl" then
    text("typedef \(.name) \(.type.qualType)")
elif .kind == "EnumDecl" then
    .inner[] | select(.kind == "EnumConstantDecl") | number("constant \(.name)"; .name)
elif .kind == "RecordDecl" and .completeDefinition and .name then
    "\(.tagUsed) \(.name)" as $type
    | (select(.name | growing | not) | number("\($type) of size"; "sizeof(\($type))")),
      (members
       | number("\($type) has \(.name), \(.type.qualType), at"; "__builtin_offsetof(\($type), \(.name))"))
else
    empty
end
