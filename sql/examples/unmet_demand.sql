/* GPUs that pods and jobs asked for and did not have, by chip. `gpu_model` is one of the chip's spellings. */
SELECT provider, gpu_family, min(gpu_model) AS gpu_model, sum(gpu_hours) AS gpu_hours,
       coalesce(sum(gpus) FILTER (ended_at IS NULL), 0) AS gpus_waiting_now
FROM wait_segments
WHERE phase <> 'startup' AND gpus > 0
GROUP BY ALL ORDER BY gpu_hours DESC;
