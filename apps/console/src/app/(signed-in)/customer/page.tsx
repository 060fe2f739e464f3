export { CustomerPage as default } from '../../../features/customers/customer-page';
