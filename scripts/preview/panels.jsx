// Each type of panel, from Grafana's own widgets. The bar chart's wiring and the annotations' marks are ours.
import React from 'react';
import uPlot from 'uplot';
import * as Data from '@grafana/data';
import * as UI from '@grafana/ui';
import { TableNG } from '@grafana/ui/unstable';

const CHART_DEFAULTS = { lineWidth: 1, drawStyle: 'line', fillOpacity: 0, barWidthFactor: 0.6 };
const FOR_NUMBERS = ['decimals', 'min', 'max'];
const unchanged = value => value;

// The rows with the panel's options and overrides, as Grafana applies them.
export function configured(fields, panel, theme) {
  const { defaults, overrides } = panel.fieldConfig;
  const custom = { ...(panel.type === 'table' ? { cellOptions: { type: 'auto' } } : CHART_DEFAULTS), ...defaults.custom };
  const ids = new Set([
    ...Object.keys(defaults).filter(id => id !== 'custom'), ...Object.keys(custom).map(id => `custom.${id}`),
    ...overrides.flatMap(each => each.properties.map(({ id }) => id)),
  ]);
  const options = [...ids].map(id => ({
    id, name: id, path: id.replace('custom.', ''), isCustom: id.startsWith('custom.'), process: unchanged,
    shouldApply: field => field.type === 'number' || !FOR_NUMBERS.includes(id),
  }));
  const [frame] = Data.applyFieldOverrides({
    data: [{ refId: 'A', fields, length: fields[0].values.length }], fieldConfig: { defaults: { ...defaults, custom }, overrides },
    fieldConfigRegistry: new Data.FieldConfigOptionsRegistry(() => options), replaceVariables: unchanged, theme, timeZone: 'utc',
  });
  // Grafana does not count the time column when it numbers a chart's series.
  frame.fields.forEach((field, at) => { field.state.seriesIndex = Math.max(at - 1, 0); });
  return frame;
}

function Stat({ panel: { options, fieldConfig }, frame, width, height, theme }) {
  const [{ display }] = Data.getFieldDisplayValues({
    data: [frame], reduceOptions: options.reduceOptions, fieldConfig, replaceVariables: unchanged, theme,
  });
  return <UI.BigValue value={display} {...{ width, height, theme }} count={1} graphMode="none" text={options.text}
    colorMode={options.colorMode} justifyMode={options.justifyMode} disableWideLayout={!options.wideLayout}
    textMode={options.textMode === 'auto' ? 'value' : options.textMode} />;
}

function Table({ frame, width, height }) {
  return <div style={{ width, height }}><TableNG data={frame} {...{ width, height }} cellHeight="sm" /></div>;
}

function drawMarks({ ctx, bbox: { top, height }, valToPos }, marks, theme) {
  ctx.save();
  ctx.setLineDash([5, 5]);
  ctx.lineWidth = 2;
  for (const { colour, time } of marks) {
    ctx.strokeStyle = theme.visualization.getColorByName(colour);
    ctx.beginPath();
    ctx.moveTo(valToPos(time, 'x', true), top);
    ctx.lineTo(valToPos(time, 'x', true), top + height);
    ctx.stroke();
  }
  ctx.restore();
}

function Marks({ config, marks, theme }) {
  React.useLayoutEffect(() => config.addHook('draw', plot => drawMarks(plot, marks, theme)), [config]);
  return null;
}

function TimeSeries({ panel, frame, width, height, range, marks, theme }) {
  return <UI.TimeSeries frames={[frame]} {...{ width, height }} timeRange={range} timeZone="utc"
    legend={panel.options.legend} structureRev={1}>
    {config => <Marks {...{ config, marks, theme }} />}
  </UI.TimeSeries>;
}

function BarChart({ frame, width, height, theme }) {
  const [names, ...parts] = frame.fields, places = [...names.values.keys()], config = new UI.UPlotConfigBuilder();
  const ends = parts.reduce((sums, part) => [...sums, sums.at(-1).map((sum, at) => sum + part.values[at])], [places.map(() => 0)]);
  const colourOf = part => Data.getFieldSeriesColor(part, theme).color;
  config.addScale({ scaleKey: 'x', isTime: false, orientation: 1, direction: -1, range: () => [-0.5, places.length - 0.5] });
  config.addScale({ scaleKey: 'y', min: 0, max: parts[0].config.max, orientation: 0, direction: 1 });
  config.addAxis({
    scaleKey: 'x', isTime: false, placement: 'left', splits: () => places, values: () => names.values,
    grid: { show: false }, ticks: { show: false }, gap: 15, theme,
  });
  config.addAxis({
    scaleKey: 'y', placement: 'bottom', theme,
    formatValue: (value, decimals) => Data.formattedValueToString(parts[0].display(value, decimals)),
  });
  parts.forEach((part, at) => config.addSeries({
    scaleKey: 'y', lineWidth: part.config.custom.lineWidth, fillOpacity: part.config.custom.fillOpacity,
    lineColor: colourOf(part), showPoints: 'never', theme,
    pathBuilder: uPlot.paths.bars({
      size: [0.7], disp: { y0: { unit: 1, values: () => ends[at] }, y1: { unit: 1, values: () => ends[at + 1] } },
    }),
  }));
  const items = parts.filter(part => !part.config.custom.hideFrom?.legend)
    .map(part => ({ label: part.name, color: colourOf(part), yAxis: 1 }));
  const legend = <UI.VizLayout.Legend placement="bottom"><UI.VizLegend items={items} placement="bottom" displayMode="list" /></UI.VizLayout.Legend>;
  return <UI.VizLayout {...{ width, height, legend }}>
    {(width, height) => <UI.UPlotChart config={config} data={[places, ...ends.slice(1)]} {...{ width, height }} />}
  </UI.VizLayout>;
}

export const PANELS = { stat: Stat, table: Table, timeseries: TimeSeries, barchart: BarChart };
