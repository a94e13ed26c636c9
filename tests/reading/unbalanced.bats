#!/usr/bin/env bats
# The model of intervals on made-up traces, in every way that real ones are unbalanced.
# bats file_tags=host

load ../common
load ../intervals

@test "every kind of interval nests on one stack for each thread" {
    script +request enter=0x10 tid=101 +other tid=100 at=0x20 begin=step hook=1 \
        probe=db:query__start value=0xA0 lock call=202 value=0 return=202 locked \
        probe=db:query__done hook=2 end gone=0x20 leave=0x10 -request tid=101 -other
    assert_equal "$(shape --between 0x77/1 0x77/2)" "0:request 1:0x10 0:other 2:0x20 3:step \
4:0x77/0x1..0x77/0x2 5:db:query 6:pthread_mutex_lock 7:futex"
    assert_equal "$(jq -r .kind rows.jsonl | xargs)" \
        "span function span address span between probe pthread syscall"
    assert_equal "$(rows calls '\(.object) \(.result)' --name 'pthread*')" "160 0"
}

@test "a trace that starts in the middle of calls has their true depths" {
    script +leaf -leaf -inner +next -next -outer +after -after
    assert_equal "$(shape)" "0:?outer 1:?inner 2:leaf 1:next 0:after"
    assert_equal "$(rows calls '\(.duration_ns)/\(.self_ns)/\(.open)' --name outer,inner)" \
        "5000/2000/true 2000/1000/true"
    assert_equal "$(counts)" "after=1+0 inner=0+1 leaf=1+0 next=1+0 outer=0+1"
}

@test "an end whose begin is missing leaves the stack below it alone" {
    script +main +f -ghost -f +g -g -main
    assert_equal "$(shape)" "0:main 1:f 2:?ghost 1:g"
}

@test "the end of an outer call ends those that a jump or a tail call left" {
    script +main +catcher +thrower +deep -catcher +next -next -main
    assert_equal "$(shape)" "0:main 1:catcher 2:thrower/outer 3:deep/outer 1:next"
    assert_equal "$(counts)" "catcher=1+0 deep=0+1 main=1+0 next=1+0 thrower=0+1"
}

@test "a begin is not paired with an end from beyond a loss" {
    script +f lost -f +f -f
    assert_equal "$(shape)" "0:f/loss 0:?f 0:f"
    assert_equal "$(rows stats '\(.count) \(.max_ns) \(.open)')" "1 1000 2"
    assert_contains "$(<errors)" "5 hooks were lost"
}

@test "a loss spares the threads that stayed on another CPU, and the other lane" {
    script cpu=1 tid=101 +safe cpu=0 tid=100 call=0 lost return=0 cpu=1 tid=101 -safe
    assert_equal "$(shape)" "0:safe 0:read"
}

@test "a thread that leaves a CPU while it drops hooks is not paired either" {
    script +f cpu=1 -f cpu=0 tid=101 lost
    assert_equal "$(shape)" "0:f/loss 0:?f"
}

@test "after a pause during a loss, only dispatches can vouch for a thread" {
    script cpu=1 +f wait=1000000 cpu=0 tid=101 lost tid=100 cpu=1 -f
    assert_equal "$(shape)" "0:f/loss 0:?f"
    script cpu=1 dispatch=100 +f wait=1000000 cpu=0 tid=101 lost tid=100 cpu=1 -f
    assert_equal "$(shape)" "0:f"
    script cpu=1 dispatch=100 +f cpu=0 dispatch=100 tid=101 lost cpu=1 dispatch=100 tid=100 -f
    assert_equal "$(shape)" "0:f/loss 0:?f"
}

@test "what is older than the wrap counts only where no hook can be missing" {
    script +short -short +long wait=1000000 wrapped -long +long wait=1000000 -long
    assert_equal "$(shape)" "0:short 0:long/loss 0:?long 0:long"
    assert_equal "$(counts)" "long=1+2 short=1+0"
}

@test "nothing is paired across a time when tracing was off" {
    script +f value=1 async=job off on -f done=job
    assert_equal "$(shape)" "0:f/stop 0:job/stop 0:?f 0:?job"
}

@test "exec ends the old program's calls and names, after its system call" {
    script +old call=59 exec return=59 +new -new
    assert_equal "$(shape)" "0:old/exec 1:execve 0:new"
    script +old exec +new -new
    assert_equal "$(shape)" "0:old/exec 0:new"
}

@test "a forked child has its parent's names, and returns from calls that it did not make" {
    script +spawn fork=200 pid=200 -spawn pid=100 -spawn
    assert_equal "$(rows calls '\(.pid):\(.name):\(.open)')" "100:spawn:false 200:spawn:true"
}

@test "a thread's end leaves its stack, and a new thread with its ID starts clean" {
    script +main +crash exit +fresh -fresh
    assert_equal "$(shape)" "0:main/exit 1:crash/exit 0:fresh"
    assert_equal "$(shape --stacks)" "0:main/exit 1:crash/exit"
}

@test "a system call that never returns is over when its thread does anything else" {
    script +main call=15 +f -f call=1 call=0 return=0xFFFF -main
    assert_equal "$(shape)" "0:main 1:rt_sigreturn/outer 1:f 1:write/outer 1:read"
}

@test "intervals that cross each other are both measured" {
    script +open begin=work -open +close end -close
    assert_equal "$(rows calls '\(.name)=\(.duration_ns):\(.open)')" \
        "open=2000:false work=3000:false close=2000:false"
    assert_equal "$(counts)" "close=1+0 open=1+0 work=1+0"
    script begin=work +close end -close
    assert_equal "$(rows stats '\(.name)=\(.total_ns)+\(.open)' --sort name)" "close=2000+0 work=2000+0"
}

@test "begins without ends stop at the limit of depth" {
    script repeat=100005 +leak again
    swtrace calls --stacks --format csv >stack
    assert_equal "$(wc -l <stack)" 6
    assert_equal "$(counts)" "leak=0+100005"
}

@test "async intervals pair by name and ID, on any thread" {
    script value=1 async=job value=2 async=job tid=101 value=1 done=job value=3 done=job
    assert_equal "$(rows calls '\(.object):\(.duration_ns):\(.open)')" "1:2000:false 2:2000:true 3:0:true"
}

@test "an async interval is not paired across a loss or the wrap, since IDs are used again" {
    local gap
    for gap in lost wrapped; do
        script value=1 async=job cpu=1 tid=101 $gap cpu=0 tid=100 done=job async=job done=job
        assert_equal "$(shape)" "0:job/loss 0:?job 0:job"
        assert_equal "$(counts)" "job=1+2"
    done
}

@test "probes pair by their names, and one without a partner is counted" {
    script probe=py:function__entry probe=py:gc-begin probe=py:gc-end probe=pg:transaction__start \
        probe=py:function__return probe=pg:transaction__commit
    assert_equal "$(shape)" "0:py:function 1:py:gc"
    assert_equal "$(counts)" \
        "pg:transaction__commit=1+0 pg:transaction__start=1+0 py:function=1+0 py:gc=1+0"
    assert_equal "$(rows calls '\(.duration_ns)' --name '*..*' \
        --between pg:transaction__start transaction__commit)" 2000
}

@test "--between chains steps, and with one hook gives its period" {
    script repeat=2 hook=1 hook=2 wait=5000 hook=3 again
    assert_equal "$(rows calls '\(.depth):\(.duration_ns)' --between 0x77/1 0x77/2 --between 119/2 119/3)" \
        "0:1000 0:6000 0:1000 0:6000"
    assert_equal "$(rows stats '\(.count) \(.p50_ns)' --between 0x77/1 0x77/1 --name '*..*')" "1 8000"
}
