/* The share of waits that were scheduled within ten minutes. Those that are undecided count on neither side. */
SELECT provider,
       count(*) FILTER (outcome = 'scheduled' AND wait_seconds <= 600) AS met,
       count(*) FILTER (wait_seconds > 600) AS missed,
       count(*) - met - missed AS undecided,
       met / nullif(met + missed, 0) AS attainment
FROM time_to_schedule
GROUP BY provider ORDER BY attainment;
