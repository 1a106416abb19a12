# A made-up report of $ranks ranks in a ring, in which rank 5 is slow. One kernel has the name $name.
def ms: 1000000; # jq 1.7 would print 1e6 as a real
def compute($rank): if $rank == 5 then 60 * ms else 30 * ms + $rank % 7 * ms end;
def timeline($rank): [range(20) | (200 * ms + . * 70 * ms) as $start |
    [0, 1, $start, compute($rank), compute($rank), 1, 1],
    [1, 1, $start + compute($rank), 65 * ms - compute($rank), 65 * ms - compute($rank), 1, 1]];
{format: 1, ranks: $ranks, device: "cuda", seconds: 2, managed: null,
 bytes: {between_ranks: ($ranks * 2 * 1048576), with_host: 0},
 kernels: [
    {name: "short()", launches: 3, split_launches: 0, reason: "a stream was being captured",
     home: {seconds: 0.3, timed: 3}, bytes: {between_ranks: 0, with_host: 0, brought_home: 3072}},
    {name: $name, launches: 20, split_launches: 20, reason: null, home: null, variant: "plain",
     split: {seconds: 1.3, timed: 12, transfer: 0.64, merge: 0,
             compute: {least: 0.6, mean: 0.66, most: 1.2, busiest_rank: 5}}}],
 by_rank: [range($ranks) | (compute(.) * 20 / 1e9) as $busy |
    {node: "n\(. / 8 | floor)", bytes_sent: 2097152, bytes_received: 2097152,
     seconds: {compute: $busy, transfer: (1.3 - $busy), home: (if . == 0 then 0.3 else 0 end)}}],
 traffic: {group: 1, pairs: [range($ranks) | (1, $ranks - 1) as $on | [., (. + $on) % $ranks, 1048576]]},
 activities: ["compute", "transfer", "home", "of a later release"],
 timelines: [range($ranks) | {grain: 0, spans: timeline(.)}]}
| .timelines[0].spans += [((1650, 1700, 1800) | [2, 0, . * ms, 100 * ms, 100 * ms, 1, 1]),
                          [3, -1, 0, 1, 1, 1, 1]]
