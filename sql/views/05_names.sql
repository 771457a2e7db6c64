-- One name for a chip, however a cloud spells it. A chip that is not listed keeps its own name.
-- It runs for every row that is read, so the usual case takes one expression that captures nothing.
CREATE OR REPLACE MACRO work.chip(spelling) AS CASE
    WHEN contains(upper(spelling), 'RTX') AND regexp_matches(spelling, '(?i)RTX[-_ ]?P') THEN
        regexp_replace(spelling, '(?i)^.*RTX[-_ ]?P(?:RO)?[-_ ]?(?:SERVER[-_ ])?(\d{4}).*$', 'RTX-PRO-\1')
    WHEN contains(upper(spelling), 'RTX') AND regexp_matches(spelling, '(?i)RTX[-_ ]?A?\d{4}') THEN
        regexp_replace(upper(regexp_extract(spelling, '(?i)RTX[-_ ]?A?\d{4}(?:[-_ ]ADA)?')), '^RTX[-_ ]?', 'RTX-')
            .translate('_ ', '--')
    ELSE coalesce(nullif(regexp_extract(
        upper(spelling).replace('_', '-').replace('NVL', '-').replace('PCIE', '-').replace('SXM', '-'),
        '\b(?:GB[23]00|GH200|B[123]00|H[128]00|H20|A[18]00|A10G?|A16|A[34]0|A2|L40S|L[24]0|L4|T4G?|'
        '[PV]100|P40?|K80|M60|MI[23]\d\d[AX]?)\b'), ''), spelling) END;

-- Where a pod accepts any of several models, they are joined by `|`. If those are different chips, the family
-- is null.
CREATE OR REPLACE MACRO work.gpu_family(models) AS
    CASE WHEN NOT contains(models, '|') THEN work.chip(models)
         ELSE list_reduce([work.chip(model) FOR model IN string_split(models, '|')],
                          lambda one, other: CASE WHEN one = other THEN one END) END;

-- As GKE, EKS, AKS and CoreWeave name their zones, in that order.
CREATE OR REPLACE MACRO work.region_of(zone) AS nullif(regexp_replace(zone,
    '^(?:([a-z]+-[a-z]+\d+)-[a-z]|([a-z]{2}(?:-gov)?-[a-z]+-\d)[a-z-].*|([a-z]+\d?)-\d|([A-Z]+-[A-Z]+-\d+)[A-Z]|.*)$',
    '\1\2\3\4'), '');

CREATE OR REPLACE MACRO work.label_map(pairs) AS map_from_entries(list_transform(
    string_split(pairs, ','), lambda pair: (split_part(pair, '=', 1), split_part(pair, '=', 2))));
