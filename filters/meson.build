filter_sources = files(
  'condition.cpp',
  'dedup.cpp',
  'drop_keep.cpp',
  'enrichment.cpp',
  'glob.cpp',
  'lint.cpp',
  'regex.cpp',
  'routes.cpp',
  'rule.cpp',
  'rule_set.cpp',
  'scoring.cpp',
  'subscriptions.cpp',
)
