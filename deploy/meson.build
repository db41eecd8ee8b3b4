install_man('sandwatch.1')
install_data('sandwatch.bash', rename: 'sandwatch', install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('sandwatch.yaml', 'sandwatch.service', '../dashboards/grafana.json', '../dashboards/prometheus-alerts.yaml',
  '../schema/alert.schema.json', '../schema/config.schema.json', '../schema/rules.schema.json',
  '../schema/opensearch-template.json')
install_subdir('../rules', install_dir: get_option('datadir') / 'sandwatch')
