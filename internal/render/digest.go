package render

// ChartDigest covers the content of a chart and of its dependencies, and no value of the user's. It is empty for another source.
func (s *Source) ChartDigest() string {
	if s.chart == nil {
		return ""
	}
	return s.chart.archive.Digest
}
