# Writing to a file at full speed, and reading it back. The peers are slower, so get fewer events.
# shellcheck shell=bash
count=20000000 events=2000000

lttng='' counting='' printing=''
if have_lttng; then
    cost=$(lttng_recorded stream 64 $events 1)
    kept=$(lttng_count)
    lttng=$(calculate "$cost * $events / $kept")
    counting=$(best_time 1 lttng_count)
    counting=$(calculate "$counting / $kept")
    printing=$(best_time 1 babeltrace2 ctf)
    printing=$(calculate "$printing / $kept")
fi

# A writer can outrun the file system, so it is slowed until nothing is lost.
for pace in 0 25 33 50 75 100; do
    hook=$(PACE_NS=$pace recorded "-t cont -s 64M" paced $count 1 2>/dev/null) && break
done
expect swtrace "$("$PROGRAMS/count" swtrace.nrm2)" $count
row "cont to a file, per hook with none lost" "$hook" LTTng-UST "$lttng" ns cheaper 2

reading=$(best_time 3 /usr/bin/time -f %M -o read.kb "$PROGRAMS/count" swtrace.nrm2)
dumping=$(best_time 2 /usr/bin/time -f %M -o dump.kb swtrace dump)
row "reading, per hook" "$(calculate "$reading / $count")" "babeltrace2 counting" "$counting" ns cheaper 60
row "dump as text, per hook" "$(calculate "$dumping / $count")" "babeltrace2 printing" "$printing" ns cheaper 15
row "memory for either" "$(calculate "$(sort -n read.kb dump.kb | tail -1) / 1024")" limit 64 MB at-most 1

rm swtrace.nrm2
"$PROGRAMS/synthetic" hooks 256 $count >swtrace.nrm2
expect swtrace "$("$PROGRAMS/count" swtrace.nrm2)" $count
sync swtrace.nrm2
merging=$(calculate "$(best_time 3 "$PROGRAMS/count" swtrace.nrm2) / $count")
row "reading 256 CPUs, per hook" "$merging" "babeltrace2 counting" "$counting" ns cheaper 30
row "reading 256 CPUs, per hook" "$merging" "one CPU" "$(calculate "$reading / $count")" ns at-most 2
rm swtrace.nrm2
