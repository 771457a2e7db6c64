// Lays a dashboard out as Grafana's grid does. `draw` is called from drawing.py.
import React from 'react';
import { flushSync } from 'react-dom';
import { createRoot } from 'react-dom/client';
import { ThemeContext, createTheme, dateTime } from '@grafana/data';
import { ErrorBoundaryAlert, GlobalStyles, PanelChrome, PortalContainer } from '@grafana/ui';
import '@grafana/react-data-grid/lib/styles.css';
import 'uplot/dist/uPlot.min.css';
import { PANELS, configured } from './panels.jsx';

const GAP = 8, ROW = 38, COLUMNS = 24;

function Panel({ panel, fields, pageWidth, ...shared }) {
  const { x, y, w, h } = panel.gridPos, column = (pageWidth + GAP) / COLUMNS;
  const frame = configured(fields, panel, shared.theme), Body = PANELS[panel.type];
  const empty = <div style={{ display: 'grid', height: '100%', placeItems: 'center', color: shared.theme.colors.text.secondary }}>
    {panel.fieldConfig.defaults.noValue ?? 'No data'}
  </div>;
  return <div data-title={panel.title} style={{ position: 'absolute', left: x * column, top: y * ROW }}>
    <PanelChrome title={panel.title} width={Math.floor(w * column - GAP)} height={h * ROW - GAP}
      padding={['stat', 'table'].includes(panel.type) ? 'none' : 'md'}>
      {(width, height) => <ErrorBoundaryAlert>
        {frame.length || panel.type === 'stat' ? <Body {...{ panel, frame, width, height, ...shared }} /> : empty}
      </ErrorBoundaryAlert>}
    </PanelChrome>
  </div>;
}

const root = createRoot(document.getElementById('page'));
// Axes and columns are measured as they are drawn, so the font comes first.
const fonts = Promise.all([400, 500].map(weight => document.fonts.load(`${weight} 12px Inter`)));

window.draw = async ({ panels, marks, start, end }, mode) => {
  await fonts;
  const theme = createTheme({ colors: { mode } }), range = { from: dateTime(start), to: dateTime(end), raw: {} };
  flushSync(() => root.render(null));
  flushSync(() => root.render(<ThemeContext.Provider value={theme}>
    <GlobalStyles /><PortalContainer />
    {panels.map(each => <Panel key={each.panel.id} {...each} {...{ theme, range, marks }} pageWidth={innerWidth} />)}
  </ThemeContext.Provider>));
  // A chart is drawn once its legend has been measured, and a table's rows once its columns have.
  for (let frames = 0; frames < 10; frames++) await new Promise(requestAnimationFrame);
};
