export * from './additions';
export * from './counts';
export * from './lease';
export * from './messages';
export * from './report';
export * from './runs';
export * from './scheduling';
