# Prints how the rows in $today fall short of those in $stored. Objects may have gained keys.
def shortfalls($old; $new; $where):
    if ($old | type) == "object" and ($new | type) == "object" then
        ($old | keys[]) as $key
        | if $new | has($key) then shortfalls($old[$key]; $new[$key]; "\($where).\($key)")
          else "\($where).\($key) is missing" end
    elif ($old | type) == "array" and ($new | type) == "array" then
        if ($old | length) != ($new | length) then
            "\($where) had \($old | length) items and has \($new | length)"
        else
            range($old | length) as $i | shortfalls($old[$i]; $new[$i]; "\($where)[\($i)]")
        end
    elif $old != $new then "\($where) was \($old | tojson) and is \($new | tojson)"
    else empty end;

limit(20; shortfalls($stored; $today; "rows"))
